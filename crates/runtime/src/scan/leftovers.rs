//! What yt-dlp leaves beside `ID.mp4`: the picture in `ID.f137.mp4`, the sound in `ID.f251.webm`, and `ID.temp.mp4`.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::Found;

/// YouTube's numbers for streams of only picture or only sound.
const FORMATS: RangeInclusive<u16> = 133..=799;
const SOUND_FORMATS: [u16; 20] =
    [139, 140, 141, 171, 172, 233, 234, 249, 250, 251, 256, 258, 325, 327, 328, 338, 380, 599, 600, 774];

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Picture,
    Sound,
    /// The merged file, while it is written.
    Temporary,
}

impl Part {
    fn of(tag: &str) -> Option<Self> {
        if tag == "temp" {
            return Some(Self::Temporary);
        }
        let format = tag.strip_prefix('f')?;
        let first_word = format.split(['-', '_']).next()?;
        let is_sound = match first_word.parse() {
            Ok(number) if FORMATS.contains(&number) && first_word.len() == 3 => SOUND_FORMATS.contains(&number),
            _ if matches!(first_word, "hls" | "dash" | "http") => format.contains("audio"),
            _ => return None,
        };
        Some(if is_sound { Self::Sound } else { Self::Picture })
    }
}

/// Whether this is the `f137` of `ID.f137.mp4`, or the like.
pub fn is_download_part(tag: &str) -> bool {
    matches!(Part::of(tag), Some(Part::Picture | Part::Sound))
}

/// The files of one download.
#[derive(Default)]
struct Download {
    is_finished: bool,
    pictures: usize,
}

/// Removes the leftovers among one folder's files, and tells how many there were.
/// Where picture and sound were never merged, the picture's file stands for the video.
pub fn remove(files: &mut Vec<Found>) -> usize {
    let mut downloads: HashMap<Vec<u8>, Download> = HashMap::new();
    for (id, part) in files.iter().filter_map(split) {
        downloads.entry(id.to_vec()).or_default().pictures += usize::from(part == Part::Picture);
    }
    if downloads.is_empty() {
        return 0;
    }
    for file in files.iter().filter(|file| file.is_video()) {
        if let Some(download) = downloads.get_mut(file.stem()) {
            download.is_finished = true;
        }
    }
    let count = files.len();
    files.retain_mut(|file| {
        let Some((id, part)) = split(file) else { return true };
        match downloads[id] {
            Download { is_finished: true, .. } => false,
            Download { pictures: 1, .. } => {
                file.stem_len = id.len() as u16;
                part == Part::Picture
            }
            // No download looks so: they are the user's own names.
            Download { .. } => true,
        }
    });
    count - files.len()
}

fn split(file: &Found) -> Option<(&[u8], Part)> {
    let stem = file.stem();
    let dot = super::last_dot(stem).filter(|dot| *dot > 0)?;
    let part = Part::of(str::from_utf8(&stem[dot + 1..]).ok()?)?;
    file.is_video().then_some((&stem[..dot], part))
}
