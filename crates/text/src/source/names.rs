//! Tells which video a caption file's name, or an id inside a file, stands for.

use isolang::Language;
use reelpack_dataset::id::{Naming, without_video_extension};

/// YouTube's codes that ISO 639-1 has dropped or never had.
const YOUTUBE_LANGUAGES: [&str; 7] = ["iw", "in", "fil", "haw", "yue", "ceb", "hmn"];

/// The parts of a caption file's stem, such as `talk.en-US` or `talk.mp4`.
pub struct FileStem<'a> {
    /// The stem of the video's file.
    pub video: &'a str,
    pub language: Option<&'a str>,
}

impl<'a> FileStem<'a> {
    /// A video's stem may have dots of its own, so `is_video` tells which are known.
    pub fn split(stem: &'a str, is_video: impl Fn(&str) -> bool) -> Self {
        let mut video = stem;
        let mut language = None;
        if let Some((before, tag)) = stem.rsplit_once('.')
            && !is_video(stem)
        {
            if is_language(tag) {
                video = before;
                language = Some(tag);
            } else if is_video(before) {
                video = before;
            }
        }
        if !is_video(video) {
            video = without_video_extension(video);
        }
        Self { video, language }
    }
}

/// The `en` of `en-US`.
pub fn base_language(tag: &str) -> &str {
    tag.split(['-', '_']).next().unwrap_or(tag)
}

fn is_language(tag: &str) -> bool {
    let code = base_language(tag).to_lowercase();
    // Nearly any three letters are some language's code, so those count only for languages that have two as well.
    let is_long_code = || Language::from_639_3(&code).is_some_and(|language| language.to_639_1().is_some());
    YOUTUBE_LANGUAGES.contains(&&*code) || Language::from_639_1(&code).is_some() || is_long_code()
}

/// The video that a file of many videos means by `id`. Where paths are ids, it may be written as one.
pub fn listed_video(id: String, naming: Naming) -> String {
    match naming {
        Naming::Name => id,
        Naming::Path => naming.id(without_video_extension(&id)).into_owned(),
    }
}
