//! Lists of videos, in the forms in which benchmarks hand them out and people write them.

use std::path::Path;

use reelpack_dataset::id::{Naming, normalized, without_video_extension};
use reelpack_dataset::table::ids_in;
use reelpack_dataset::{has_extension, read_text};
use serde_json::Value;
use url::Url;

use crate::{Error, Result};

/// Where a table of videos in JSON may name each.
const ID_FIELDS: [&str; 8] = ["video_id", "videoID", "vid", "video", "youtube_id", "url", "video_url", "id"];
/// Where a JSON file may have its table of videos: ActivityNet and YouCook2, and MSR-VTT.
const TABLES: [&str; 2] = ["database", "videos"];
const YOUTUBE_ID_LENGTH: usize = 11;

/// One video of a list.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The ids that it may have in a dataset, the most literal first.
    pub ids: Vec<String>,
    /// The YouTube videos that it is, or is cut from.
    pub youtube_ids: Vec<String>,
}

impl Entry {
    /// Of an id, a file's name or path, or an address.
    pub fn new(text: &str, naming: Naming) -> Self {
        Self::of_all([text], naming)
    }

    /// All that a video which must be kept out with it may be called.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.ids.iter().chain(&self.youtube_ids)
    }

    fn of_all<'a>(texts: impl IntoIterator<Item = &'a str>, naming: Naming) -> Self {
        let mut ids = Vec::new();
        let mut youtube_ids = Vec::new();
        let mut add = |id: &str| {
            let id = normalized(id).into_owned();
            if !id.is_empty() && !ids.contains(&id) {
                ids.push(id);
            }
        };
        for text in texts.into_iter().map(str::trim) {
            if let Some(id) = id_in_address(text) {
                add(&id);
                continue;
            }
            let name = text.rsplit(['/', '\\']).next().unwrap_or(text);
            if naming == Naming::Name || name == text {
                add(name);
            }
            add(&naming.id_of_listed(text));
            youtube_ids.extend(youtube_id(without_video_extension(name)).map(String::from));
        }
        Self { ids, youtube_ids }
    }
}

/// The YouTube id in a video's name: all of it, ActivityNet's `v_ID`, yt-dlp's `Title [ID]`, or a clip's `ID_START_END`.
pub fn youtube_id(name: &str) -> Option<&str> {
    let is_id = |id: &&str| {
        id.len() == YOUTUBE_ID_LENGTH && id.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
    };
    let of_clip = name.split_at_checked(YOUTUBE_ID_LENGTH).filter(|(_, times)| {
        let times: Vec<&str> = times.split('_').collect();
        matches!(times[..], ["", start, end] if [start, end].iter().all(|time| time.parse::<f64>().is_ok()))
    });
    [Some(name), name.strip_prefix("v_"), bracketed(name), of_clip.map(|(id, _)| id)].into_iter().flatten().find(is_id)
}

/// The id in yt-dlp's usual file name, `Title [ID]`.
pub fn bracketed(name: &str) -> Option<&str> {
    name.strip_suffix(']')?.rsplit_once('[').map(|(_, id)| id)
}

/// `None` if the text is no address on the web.
fn id_in_address(text: &str) -> Option<String> {
    let has_scheme = text.contains("://");
    let first_part = text.split('/').next().unwrap_or_default().to_lowercase();
    let is_youtube = ["youtube.com", "youtu.be", "youtube-nocookie.com"].iter().any(|host| first_part.ends_with(host));
    let address = match text {
        _ if has_scheme => Url::parse(text),
        _ if is_youtube => Url::parse(&format!("https://{text}")),
        _ if text.starts_with("watch?") => Url::parse(&format!("https://youtube.com/{text}")),
        _ => return None,
    };
    let address = address.ok()?;
    if let Some((_, id)) = address.query_pairs().find(|(name, _)| name == "v") {
        return Some(id.into_owned());
    }
    let last = address.path_segments()?.rfind(|segment| !segment.is_empty())?;
    let name = percent_encoding::percent_decode_str(last).decode_utf8_lossy();
    // Some addresses start their query with the wrong sign.
    Some(without_video_extension(name.split('&').next().unwrap_or_default()).to_owned())
}

/// Reads ids one a line, a table, or a benchmark's annotations in JSON or JSON Lines.
pub fn read(path: &Path, naming: Naming) -> Result<Vec<Entry>> {
    let text = read_text(path)?;
    let mut entries: Vec<Entry> = if has_extension(path, &["json", "jsonl", "ndjson"]) {
        let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
        let values =
            values.map_err(|error| Error::invalid(path, format!("is not JSON ({error}); download it again")))?;
        values.iter().flat_map(|value| in_json(value, naming)).collect()
    } else {
        ids_in(&text).iter().map(|cell| Entry::new(cell, naming)).collect()
    };
    entries.retain(|entry| !entry.ids.is_empty());
    entries.sort_by(|a, b| a.ids.cmp(&b.ids));
    entries.dedup_by(|a, b| a.ids == b.ids);
    if entries.is_empty() {
        let remedy = "give ids or addresses one a line, a table with video_id, or a benchmark's annotations";
        return Err(Error::invalid(path, format!("names no video; {remedy}")));
    }
    Ok(entries)
}

fn in_json(json: &Value, naming: Naming) -> Vec<Entry> {
    fn names(video: &Value) -> impl Iterator<Item = &str> {
        video.as_str().into_iter().chain(ID_FIELDS.iter().filter_map(|field| video[field].as_str()))
    }
    match TABLES.iter().find_map(|name| json.get(name)).unwrap_or(json) {
        Value::Array(videos) => videos.iter().map(|video| Entry::of_all(names(video), naming)).collect(),
        row if names(row).next().is_some() => vec![Entry::of_all(names(row), naming)],
        Value::Object(videos) => {
            let by_id = videos.iter().filter(|(_, video)| video.is_object());
            by_id.map(|(id, video)| Entry::of_all([id.as_str()].into_iter().chain(names(video)), naming)).collect()
        }
        _ => Vec::new(),
    }
}
