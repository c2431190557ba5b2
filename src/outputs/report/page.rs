//! The report's HTML. The templates escape every value, and the page may load and run nothing.

use indicatif::HumanCount;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;

use super::histogram::{Bars, Histogram};
use super::{Facts, gallery, timeline};
use crate::extract::Status;
use crate::models::STAND_IN_WARNING;
use crate::progress::counted;

const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";
/// These keep the page small whatever the dataset holds.
const MAX_EXAMPLES: usize = 3;
const MAX_CHARACTERS: usize = 200;

pub fn render(facts: &Facts) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (facts.name) ": Reelpack report" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (heading(facts))
                div.columns {
                    section #stages { h2 { "Counts at each stage" } (stages(facts)) }
                    section #failures { h2 { "Failures by cause" } (failures(facts)) }
                }
                div.columns #histograms {
                    (histogram("Video duration", " s", "video", &facts.durations))
                    (histogram("Cue length", " s", "cue", &facts.cue_lengths))
                    (histogram("Words a second", "", "video", &facts.words_a_second))
                }
                @if let Some(pictures) = facts.pictures.as_ref().filter(|pictures| pictures.shot_lengths.len > 0) {
                    div.columns.narrow #pictures {
                        (histogram("Shot length", " s", "shot", &pictures.shot_lengths))
                        (histogram("Motion", "%", "video", &pictures.motion))
                        (histogram("Still share", "%", "video", &pictures.still_shares))
                        (histogram("Black share", "%", "video", &pictures.black_shares))
                    }
                    (gallery::render(pictures))
                }
                @for sample in &facts.samples { (timeline::render(sample)) }
            }
        }
    };
    page.into_string()
}

fn heading(Facts { name, settings, durations, cue_lengths, .. }: &Facts) -> Markup {
    let length = match durations.sum {
        seconds @ ..120.0 => format!("{seconds:.0} seconds"),
        seconds @ ..7200.0 => format!("{:.0} minutes", seconds / 60.0),
        seconds => format!("{} hours", HumanCount((seconds / 3600.0).round() as u64)),
    };
    html! {
        header {
            h1 { (name) }
            p.lead {
                (counted(durations.len as usize, "video")) ", " (length)
                @if cue_lengths.len > 0 { ", " (counted(cue_lengths.len as usize, "cue")) }
            }
            @if let Some(made) = settings {
                p.quiet { (made.model) ": " (made.recipe) ", rows of " (made.width) " " (format!("{:?}", made.dtype).to_lowercase()) }
                @if made.weights.stand_in { p.warning { (STAND_IN_WARNING) } }
            }
        }
    }
}

struct Row {
    label: String,
    count: u64,
    is_loss: bool,
}

fn stages(Facts { counts, status, durations, .. }: &Facts) -> Markup {
    let row = |label: &str, count: Option<u64>, is_loss: bool| {
        count.filter(|&count| count > 0 || !is_loss).map(|count| Row { label: label.to_owned(), count, is_loss })
    };
    let count = |pointer| counts.pointer(pointer).and_then(Value::as_u64);
    let of_status = |part: fn(&Status) -> usize| status.as_ref().map(|status| part(status) as u64);
    let left_out =
        named_counts(&counts["split"]["left_out"]).map(|(reason, count)| loss(format!("left out: {reason}"), count));
    let removed =
        named_counts(&counts["curate"]["removed"]).map(|(rule, count)| loss(format!("curation: {rule}"), count));
    let videos = [
        row("found", of_status(|status| status.total), false),
        row("failed", of_status(|status| status.failed), true),
        row("not yet attempted", of_status(|status| status.pending), true),
        row("with features", of_status(|status| status.done).or(count("/extract/done")).or(Some(durations.len)), false),
        row(
            "with features from earlier runs",
            of_status(|status| status.without_video).filter(|&count| count > 0),
            false,
        ),
        row("with captions", count("/dedup/videos"), false),
        row("unreadable captions", count("/dedup/bad_records"), true),
    ];
    let lists = [row("train", count("/split/train"), false), row("val", count("/split/val"), false)];
    let cues = [
        row("before dedup", count("/dedup/before/cues"), false),
        row("unreadable", count("/dedup/bad_cues"), true),
        row("after dedup", count("/dedup/after/cues"), false),
        row("not matching the picture", count("/curate/unmatched_cues"), true),
        row("after the video's end", count("/tokenize/late"), true),
        row("in the shards", count("/tokenize/cues_written"), false),
    ];
    let videos = videos.into_iter().flatten().chain(removed).chain(left_out).chain(lists.into_iter().flatten());
    html! { (bar_table("Videos", videos.collect())) (bar_table("Cues", cues.into_iter().flatten().collect())) }
}

fn loss(label: String, count: u64) -> Row {
    Row { label, count, is_loss: true }
}

fn named_counts(counts: &Value) -> impl Iterator<Item = (String, u64)> {
    counts.as_object().into_iter().flatten().map(|(name, count)| (name.replace('_', " "), count.as_u64().unwrap_or(0)))
}

fn bar_table(title: &str, rows: Vec<Row>) -> Markup {
    let most = rows.iter().map(|row| row.count).max().unwrap_or(0);
    html! {
        @if !rows.is_empty() {
            table {
                caption { (title) }
                @for Row { label, count, is_loss } in rows {
                    tr.loss[is_loss] {
                        th scope="row" { (label) }
                        td.count { (HumanCount(count)) }
                        td.bar { @if count > 0 { div style={ "width:" (percent(count as f64, most as f64)) } {} } }
                    }
                }
            }
        }
    }
}

fn failures(Facts { status, counts, .. }: &Facts) -> Markup {
    let Some(status) = status else {
        let rows: Vec<Row> =
            named_counts(&counts["extract"]["failed"]).map(|(cause, count)| loss(cause, count)).collect();
        return html! { (bar_table("Videos", rows)) p.quiet { "This folder has no records of its extraction." } };
    };
    let mut causes: Vec<_> = status.failures_by_cause.iter().collect();
    causes.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    html! {
        @if causes.is_empty() { p.quiet { "No video failed." } }
        @for (cause, count) in causes {
            h3 { span.loss { (HumanCount(*count as u64)) } " " (cause) }
            ul {
                @for video in status.failures.iter().filter(|video| video.failure.cause == *cause).take(MAX_EXAMPLES) {
                    li { bdi { code { (video.id) } } " " span.quiet { (shortened(&video.failure.detail)) } }
                }
            }
        }
        @if status.damaged > 0 { p.quiet { (counted(status.damaged, "video")) " kept in spite of damage." } }
    }
}

fn histogram(title: &str, unit: &str, noun: &str, histogram: &Histogram) -> Markup {
    let Bars { width, counts, last_is_open } = histogram.bars();
    let (most, edge) = (counts.iter().max().copied().unwrap_or(0), |bar: usize| number(bar as f64 * width));
    let range = |bar: usize| match last_is_open && bar + 1 == counts.len() {
        true => format!("{}{unit} or more", edge(bar)),
        false => format!("{} to under {}{unit}", edge(bar), edge(bar + 1)),
    };
    html! {
        @if histogram.len > 0 {
            section {
                h2 { (title) }
                p.quiet { "median " (number(histogram.median())) (unit) "; tallest bar " (counted(most as usize, noun)) }
                div.bars {
                    @for (bar, &count) in counts.iter().enumerate() {
                        div title={ (range(bar)) ": " (counted(count as usize, noun)) } {
                            @if count > 0 { div style={ "height:" (percent(count as f64, most as f64)) } {} }
                        }
                    }
                }
                div.axis {
                    span { "0" }
                    span { (number(counts.len() as f64 * width / 2.0)) }
                    span { (edge(counts.len())) @if last_is_open { "+" } (unit) }
                }
            }
        }
    }
}

pub fn shortened(text: &str) -> String {
    let shown = text.trim().chars().map(|c| if c.is_control() && !c.is_whitespace() { '\u{fffd}' } else { c });
    shown.take(MAX_CHARACTERS).chain(text.trim().chars().nth(MAX_CHARACTERS).map(|_| '…')).collect()
}

pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.2}%", (100.0 * part / whole).clamp(0.0, 100.0))
}

fn number(value: f64) -> String {
    ((value * 100.0).round() / 100.0).to_string()
}
