//! Tells from a caption file's name which video it is for, and which track of it.

use reelpack_dataset::id::without_video_extension;
use reelpack_runtime::scan::is_download_part;

use crate::language::Language;

/// Tracks that are not what is said in the video, or only a small part of it.
const SIDE_TRACKS: [&str; 14] = [
    "forced",
    "foreign",
    "signs",
    "chapters",
    "thumbnails",
    "storyboard",
    "sprite",
    "live_chat",
    "rechat",
    "chat",
    "danmaku",
    "comments",
    "info",
    "description",
];
/// What players allow after a language. `hi`, for the hard of hearing, is also Hindi.
const FLAGS: [&str; 6] = ["sdh", "cc", "hi", "default", "full", "auto"];
/// Recognisers name a transcript after the sound file that they were given.
const SOUND_EXTENSIONS: [&str; 7] = ["wav", "mp3", "m4a", "flac", "opus", "aac", "wma"];

/// The parts of a caption file's stem, such as `talk.en-US.sdh` or `talk.mp4`.
#[derive(Default)]
pub struct FileStem<'a> {
    /// The stem of the video's file.
    pub video: &'a str,
    pub language: Option<Language>,
    pub is_side_track: bool,
    /// Whether it has a flag, or a part that we do not know.
    pub is_flagged: bool,
}

impl<'a> FileStem<'a> {
    /// A video's stem may have dots of its own, so `is_video` tells which are known.
    pub fn split(stem: &'a str, asked: Option<&Language>, is_video: impl Fn(&str) -> bool) -> Self {
        let mut parts = Self { video: stem, ..Self::default() };
        let mut has_hi = false;
        while !is_video(parts.video)
            && let Some((before, tag)) = parts.video.rsplit_once('.').filter(|(before, _)| !before.is_empty())
        {
            let is_extension = without_video_extension(parts.video) == before;
            if tag.eq_ignore_ascii_case("hi") && !has_hi {
                has_hi = true;
            } else if !is_extension && !parts.take(tag, asked) {
                if !is_video(before) {
                    break;
                }
                parts.is_flagged = true;
            }
            parts.video = before;
        }
        if has_hi {
            parts.is_flagged |= parts.language.is_some();
            parts.language = parts.language.or_else(|| Language::parse("hi"));
        }
        if !is_video(parts.video) && parts.language.is_none() {
            parts.take_joined_language(is_video);
        }
        parts
    }

    /// Whether the tag is one that we know.
    fn take(&mut self, tag: &str, asked: Option<&Language>) -> bool {
        let is_among = |words: &[&str], word: &str| words.iter().any(|known| known.eq_ignore_ascii_case(word));
        if is_among(&SIDE_TRACKS, tag) {
            self.is_side_track = true;
        } else if is_among(&FLAGS, tag) {
            self.is_flagged = true;
        } else if self.language.is_none()
            && let Some(language) =
                Language::parse(tag).or(asked.filter(|asked| **asked == Language::asked(tag)).cloned())
        {
            // As in `en-forced`, or `English (Forced)`.
            self.is_side_track |= tag.split(|c: char| !c.is_alphabetic()).any(|word| is_among(&SIDE_TRACKS, word));
            self.language = Some(language);
        } else {
            return is_among(&SOUND_EXTENSIONS, tag) || is_download_part(tag);
        }
        true
    }

    /// Takes the `en` of `talk_en`, if `talk` is a video.
    fn take_joined_language(&mut self, is_video: impl Fn(&str) -> bool) {
        if let Some((before, tag)) = self.video.rsplit_once(['_', '-'])
            && let Some(language) = Language::parse(tag).filter(|_| is_video(before))
        {
            self.video = before;
            self.language = Some(language);
        }
    }
}
