//! YouCook2 and MSR-VTT, from their annotation files as they are handed out.

mod files;
mod formats;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;

pub use files::Role;

use crate::npy::Npy;
use crate::{Error, Features, Result, rows_between};

/// An official list of clips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Set {
    Youcook2Train,
    Youcook2Val,
    /// The part of the validation clips that MIL-NCE reports on.
    Youcook2Milnce,
    Msrvtt7k,
    Msrvtt9k,
    MsrvttJsfusion,
    MsrvttFull,
}

impl Set {
    /// In the order of declaration.
    pub const ALL: [Self; 7] = {
        use Set::*;
        [Youcook2Train, Youcook2Val, Youcook2Milnce, Msrvtt7k, Msrvtt9k, MsrvttJsfusion, MsrvttFull]
    };
    pub const NAMES: [&str; 7] = [
        "youcook2-train",
        "youcook2-val",
        "youcook2-milnce",
        "msrvtt-7k",
        "msrvtt-9k",
        "msrvtt-jsfusion",
        "msrvtt-full",
    ];

    pub fn is_for_training(self) -> bool {
        matches!(self, Self::Youcook2Train | Self::Msrvtt7k | Self::Msrvtt9k)
    }

    pub fn is_youcook2(self) -> bool {
        matches!(self, Self::Youcook2Train | Self::Youcook2Val | Self::Youcook2Milnce)
    }
}

impl fmt::Display for Set {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(Self::NAMES[*self as usize])
    }
}

impl FromStr for Set {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let place = Self::NAMES.iter().position(|known| known.eq_ignore_ascii_case(name));
        let unknown = || Error::Argument(format!("{name:?} is not a set; give one of {}", Self::NAMES.join(", ")));
        place.map(|place| Self::ALL[place]).ok_or_else(unknown)
    }
}

/// A stretch of a video, and what people wrote about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Clip {
    pub video: String,
    /// Start and end in seconds; `None` for the whole video.
    pub span: Option<[f64; 2]>,
    pub texts: Vec<String>,
}

/// The annotation files in a folder.
pub struct Annotations {
    path: PathBuf,
    files: Vec<(Role, PathBuf)>,
    /// The role of the file that was named, if a file was.
    named: Option<Role>,
}

impl Annotations {
    /// `path` is a folder with the files under their usual names, or one such file under any name.
    pub fn open(path: &Path) -> Result<Self> {
        let (files, named) = files::find(path)?;
        let annotations = Self { path: path.to_owned(), files, named };
        if annotations.sets().is_empty() {
            let names = [Role::Youcook2, Role::Jsfusion, Role::MsrvttCaptions].map(Role::name).join(", ");
            return Err(Error::invalid(path, format!("has no annotations; give the folder of a file such as {names}")));
        }
        Ok(annotations)
    }

    /// The sets whose videos the files name.
    pub fn sets(&self) -> Vec<Set> {
        let has = |role| self.named.map_or(self.file(role).is_ok(), |named| named == role);
        let lists = |role| has(role) || has(Role::MsrvttCaptions);
        let is_named = |set: &Set| match set {
            Set::Youcook2Train | Set::Youcook2Val => has(Role::Youcook2),
            Set::Youcook2Milnce => has(Role::Milnce),
            Set::Msrvtt7k => lists(Role::List7k),
            Set::Msrvtt9k => has(Role::List9k) || (lists(Role::List7k) && lists(Role::ListFull) && has(Role::Jsfusion)),
            Set::MsrvttJsfusion => has(Role::Jsfusion),
            Set::MsrvttFull => lists(Role::ListFull),
        };
        Set::ALL.into_iter().filter(is_named).collect()
    }

    pub fn file(&self, role: Role) -> Result<&Path> {
        self.files.iter().find(|(found, _)| *found == role).map(|(_, path)| &**path).ok_or_else(|| {
            Error::invalid(&self.path, format!("{} is not there; put it with the other annotations", role.name()))
        })
    }

    /// A set's videos, each once. MSR-VTT's captions are not needed for this.
    pub fn videos(&self, set: Set) -> Result<Vec<String>> {
        let listed = |role| Ok(formats::table(self.file(role)?, false)?.into_iter().map(|clip| clip.video).collect());
        let mut videos: Vec<String> = match set {
            Set::Msrvtt7k if self.file(Role::List7k).is_ok() => listed(Role::List7k)?,
            Set::Msrvtt9k if self.file(Role::List9k).is_ok() => listed(Role::List9k)?,
            Set::MsrvttFull if self.file(Role::ListFull).is_ok() => listed(Role::ListFull)?,
            Set::Msrvtt7k | Set::MsrvttFull => self.msrvtt()?.videos(set == Set::MsrvttFull),
            Set::Msrvtt9k => {
                let held_out: HashSet<_> = self.videos(Set::MsrvttJsfusion)?.into_iter().collect();
                let all = [self.videos(Set::Msrvtt7k)?, self.videos(Set::MsrvttFull)?].concat();
                all.into_iter().filter(|video| !held_out.contains(video)).collect()
            }
            _ => self.clips(set)?.into_iter().map(|clip| clip.video).collect(),
        };
        let mut seen = HashSet::new();
        videos.retain(|video| seen.insert(video.clone()));
        Ok(videos)
    }

    pub fn clips(&self, set: Set) -> Result<Vec<Clip>> {
        match set {
            Set::Youcook2Train => formats::youcook2(self.file(Role::Youcook2)?, "training"),
            Set::Youcook2Val => formats::youcook2(self.file(Role::Youcook2)?, "validation"),
            Set::Youcook2Milnce => formats::table(self.file(Role::Milnce)?, true),
            Set::MsrvttJsfusion => formats::table(self.file(Role::Jsfusion)?, true),
            Set::Msrvtt7k | Set::Msrvtt9k | Set::MsrvttFull => {
                let mut captions = self.msrvtt()?.captions();
                let clip = |video: String| match captions.remove(&video) {
                    Some(texts) => Ok(Clip { video, span: None, texts }),
                    None => Err(Error::invalid(
                        &self.path,
                        format!("no file there has a caption of {video:?}; add {}", Role::MsrvttCaptions.name()),
                    )),
                };
                self.videos(set)?.into_iter().map(clip).collect()
            }
        }
    }

    /// The contents of all of MSR-VTT's caption files, which its authors hand out in two parts.
    pub fn msrvtt(&self) -> Result<formats::Msrvtt> {
        self.file(Role::MsrvttCaptions)?;
        formats::Msrvtt::read(self.files.iter().filter(|file| file.0 == Role::MsrvttCaptions).map(|file| &*file.1))
    }
}

/// A set's clips, set against a folder of features.
pub struct Filmed {
    /// Those that have rows, each with its file and its rows there.
    pub clips: Vec<(Clip, Npy, Range<usize>)>,
    /// Values in a row.
    pub width: usize,
    /// Of the whole set.
    pub videos: usize,
    pub missing_videos: Vec<String>,
    /// Clips that start after their video's last row.
    pub late_clips: usize,
}

impl Filmed {
    pub fn new(clips: Vec<Clip>, features: &Features) -> Result<Self> {
        let mut filmed = Self { clips: Vec::new(), width: 0, videos: 0, missing_videos: Vec::new(), late_clips: 0 };
        let mut files = HashMap::new();
        for clip in clips {
            if !files.contains_key(&clip.video) {
                let file = features.get(&clip.video)?;
                filmed.missing_videos.extend(file.is_none().then(|| clip.video.clone()));
                files.insert(clip.video.clone(), file);
            }
            let Some(file) = &files[&clip.video] else { continue };
            let width = file.row_type.float_width(&file.path)?;
            if ![0, width].contains(&std::mem::replace(&mut filmed.width, width)) {
                return Err(Error::invalid(
                    &file.path,
                    "has another width than the files before it; extract all alike",
                ));
            }
            match rows_between(clip.span.unwrap_or([0.0, f64::INFINITY]), features.rows_per_second(), file.rows) {
                Some(rows) => filmed.clips.push((clip, file.clone(), rows)),
                None => filmed.late_clips += 1,
            }
        }
        if filmed.clips.is_empty() {
            let problem = "has features of none of the annotated clips; check the folder, or run `reelpack downstream`";
            return Err(Error::invalid(features.folder(), problem));
        }
        Ok(Self { videos: files.len(), ..filmed })
    }
}
