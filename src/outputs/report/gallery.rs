//! The stillest and the darkest videos, and the groups of copies, each by a thumbnail.

use maud::{Markup, html};

use super::page::shortened;
use super::pictures::{Exhibit, Pictures, Row};
use super::timeline::{clock, image};
use crate::progress::counted;

pub fn render(Pictures { stillest, darkest, groups, all_groups, .. }: &Pictures) -> Markup {
    let share = |share: f64, what: &str| format!("{:.0}% {what}", 100.0 * share);
    let size = |place: usize, row: &Row| {
        let role = if place == 0 { "keep" } else { "copy" };
        format!("{role}: {}, {}×{}", clock(row.duration), row.width, row.height)
    };
    html! {
        @if !stillest.is_empty() {
            section #stillest {
                h2 { "Stillest videos " span.quiet { "for the rule max_still_share" } }
                (row(stillest, |_, row| share(row.still_share, "still")))
            }
        }
        @if !darkest.is_empty() {
            section #darkest {
                h2 { "Darkest videos " span.quiet { "for the rule max_black_share" } }
                (row(darkest, |_, row| share(row.black_share, "black")))
            }
        }
        @if !groups.is_empty() {
            section #copies {
                h2 {
                    "Copies "
                    span.quiet { (counted(*all_groups, "group")) @if *all_groups > groups.len() { "; the largest are shown" } }
                }
                @for group in groups {
                    h3 { (counted(group.videos, "video")) }
                    (row(&group.shown, size))
                }
            }
        }
    }
}

fn row(exhibits: &[Exhibit], remark: impl Fn(usize, &Row) -> String) -> Markup {
    html! {
        div.film.gallery {
            @for (place, Exhibit { row, thumbnail }) in exhibits.iter().enumerate() {
                figure {
                    @if let Some(thumbnail) = thumbnail { (image(thumbnail)) }
                    figcaption { bdi { code { (shortened(&row.id)) } } br; span.quiet { (remark(place, row)) } }
                }
            }
        }
    }
}
