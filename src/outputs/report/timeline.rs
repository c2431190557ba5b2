//! One sample video on the page: its pictures, its shots, its features and its cues along one axis of time.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};

use super::page::{percent, shortened};
use super::samples::{Sample, THUMBNAILS};
use crate::captions::Cue;
use crate::media::Thumbnail;
use crate::progress::counted;

/// These keep the page small whatever a video holds.
const MAX_CUES: usize = 400;
const MAX_SHOTS: usize = 400;

pub fn render(sample: &Sample) -> Markup {
    let sides = [("before", "Before dedup", &sample.before), ("after", "After dedup", &sample.after)];
    let sides = || sides.iter().filter_map(|&(class, title, cues)| Some((class, title, cues.as_ref()?)));
    let place = |seconds: f64| percent(seconds, sample.seconds);
    let most = sample.changes.iter().copied().fold(0.0, f32::max);
    html! {
        section.sample {
            h2 {
                bdi { code { (sample.id) } }
                @if most > 0.0 { " " span.quiet { "pictures, " @if !sample.shots.is_empty() { (counted(sample.shots.len(), "shot")) ", " } "change in the features, and cues" } }
            }
            @match &sample.thumbnails {
                Ok(thumbnails) => div.film style={ "grid-template-columns:repeat(" (THUMBNAILS) ",1fr)" } {
                    @for thumbnail in thumbnails { (image(thumbnail)) }
                },
                Err(reason) => p.quiet { (shortened(reason)) },
            }
            @if !sample.shots.is_empty() {
                div.lane.shots {
                    @for shot in sample.shots.iter().take(MAX_SHOTS) {
                        i style={ "left:" (place(shot.start)) ";width:" (place(shot.end - shot.start)) }
                            title={ "Shot from " (clock(shot.start)) " to " (clock(shot.end)) } {}
                    }
                }
            }
            @if most > 0.0 {
                div.bars.change title="How much the features change from row to row" {
                    @for &change in &sample.changes { div { div style={ "height:" (percent(change.into(), most.into())) } {} } }
                }
            }
            @for (class, title, cues) in sides() {
                div.lane.(class) title=(title) {
                    @for cue in cues.iter().take(MAX_CUES) {
                        i style={ "left:" (place(cue.start)) ";width:" (place(cue.end - cue.start)) } {}
                    }
                }
            }
            div.axis { span { (clock(0.0)) } span { (clock(sample.seconds / 2.0)) } span { (clock(sample.seconds)) } }
            div.columns {
                @for (class, title, cues) in sides() {
                    div.(class) { h3 { (title) " " span.quiet { (counted(cues.len(), "cue")) } } (cue_list(cues)) }
                }
                @if sample.before.is_none() && sample.after.is_some() {
                    p.quiet { "The captions before dedup are not at hand; give them with --captions." }
                }
            }
        }
    }
}

pub fn image(thumbnail: &Thumbnail) -> Markup {
    html! {
        img alt={ "The picture at " (clock(thumbnail.seconds)) } title=(clock(thumbnail.seconds))
            src={ "data:image/jpeg;base64," (BASE64_STANDARD.encode(&thumbnail.jpeg)) };
    }
}

fn cue_list(cues: &[Cue]) -> Markup {
    html! {
        ol tabindex="0" {
            @for cue in cues.iter().take(MAX_CUES) { li { time { (clock(cue.start)) } bdi { (shortened(&cue.text)) } } }
            @if cues.len() > MAX_CUES { li.quiet { "and " (cues.len() - MAX_CUES) " more" } }
        }
    }
}

pub fn clock(seconds: f64) -> String {
    let tenths = (seconds * 10.0).round() as u64;
    format!("{}:{:02}.{}", tenths / 600, tenths / 10 % 60, tenths % 10)
}
