//! Extracts a benchmark's videos, and lays them and its annotations out as MMPT's task configs expect.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use reelpack_dataset::downstream::{Annotations, Role, Set};
use reelpack_dataset::{Features, read_text, remove_if_present, write_file};
use serde::Serialize;

use crate::progress::counted;
use crate::{Error, Result, extract};

const MISSING_FILE: &str = "missing_videos.tsv";
const EXAMPLES: usize = 5;

#[derive(Debug)]
pub struct Summary {
    pub extract: extract::Summary,
    pub features: PathBuf,
    /// Each set, its videos, and how many of those have no features.
    pub sets: Vec<(Set, usize, usize)>,
    /// Annotated videos that have neither a file nor features.
    pub missing: Vec<String>,
}

impl Summary {
    pub fn failures(&self) -> usize {
        self.extract.failures() + self.missing.len()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.extract)?;
        for &(set, videos, lacking) in &self.sets {
            write!(f, "\n{set}: {}, {lacking} without features", counted(videos, "video"))?;
        }
        if !self.missing.is_empty() {
            let (count, examples) =
                (counted(self.missing.len(), "annotated video"), &self.missing[..self.missing.len().min(EXAMPLES)]);
            let list = self.features.join(MISSING_FILE);
            write!(f, "\n{count} missing, such as {}; all are in {}", examples.join(", "), list.display())?;
        }
        Ok(())
    }
}

/// `out` is MMPT's `data` folder. No `sets` means all that the `annotations` have.
pub fn extract(
    annotations: &Path,
    sets: &[Set],
    videos: &[PathBuf],
    out: &Path,
    options: &extract::Options,
) -> Result<Summary> {
    let annotations = Annotations::open(annotations)?;
    let sets = if sets.is_empty() { annotations.sets() } else { sets.to_vec() };
    let is_youcook2 = sets[0].is_youcook2();
    if sets.iter().any(|set| set.is_youcook2() != is_youcook2) {
        return Err(Error::Usage(
            "YouCook2 and MSR-VTT go into different folders; choose one with --annotations or --set".into(),
        ));
    }
    let lists: Vec<Vec<String>> = sets.iter().map(|&set| annotations.videos(set)).collect::<Result<_, _>>()?;
    let files = if is_youcook2 { youcook2_files(&annotations)? } else { msrvtt_files(&annotations)? };
    let folder = out.join(format!("feat/feat_{}_{}", if is_youcook2 { "youcook" } else { "vtt" }, options.model));
    let wanted: HashSet<&str> = lists.iter().flatten().map(String::as_str).collect();
    let (extract, absent) = extract::extract_only(videos, &wanted, &folder, options)?;

    // The user's own copies are left as they are.
    for (name, content) in files {
        let path = out.join(if is_youcook2 { "youcook" } else { "msrvtt" }).join(name);
        if !path.exists() {
            write_file(&path, &content)?;
        }
    }
    let extracted: HashSet<String> = Features::open(&folder)?.ids()?.into_iter().collect();
    let mut missing: Vec<String> = absent.into_iter().filter(|id| !extracted.contains(id)).collect();
    missing.sort_unstable();
    let rows = sets.iter().zip(&lists).flat_map(|(set, list)| {
        list.iter().filter(|id| missing.binary_search(id).is_ok()).map(move |id| format!("{id}\t{set}\n"))
    });
    match rows.collect::<String>() {
        rows if rows.is_empty() => remove_if_present(&folder.join(MISSING_FILE))?,
        rows => drop(write_file(&folder.join(MISSING_FILE), format!("video_id\tset\n{rows}").as_bytes())?),
    }
    let count = |(&set, list): (&Set, &Vec<String>)| {
        (set, list.len(), list.iter().filter(|id| !extracted.contains(*id)).count())
    };
    Ok(Summary { extract, sets: sets.iter().zip(&lists).map(count).collect(), features: folder, missing })
}

type Files = Vec<(&'static str, Vec<u8>)>;

fn copy(annotations: &Annotations, role: Role) -> Result<Option<(&'static str, Vec<u8>)>> {
    Ok(annotations.file(role).ok().map(read_text).transpose()?.map(|text| (role.name(), text.into_bytes())))
}

fn youcook2_files(annotations: &Annotations) -> Result<Files> {
    #[derive(Serialize)]
    struct Entry {
        id: String,
        caption: String,
    }
    let Some(original) = copy(annotations, Role::Youcook2)? else { return Ok(Vec::new()) };
    let mut files = vec![original];
    let splits = [
        (Set::Youcook2Train, "youcook_train.pkl", "train_list.txt"),
        (Set::Youcook2Val, "youcook_val.pkl", "val_list.txt"),
    ];
    for (set, pickle, list) in splits {
        let mut counts = HashMap::<String, usize>::new();
        let entries = annotations.clips(set)?.into_iter().map(|clip| {
            let count = counts.entry(clip.video.clone()).or_default();
            *count += 1;
            Entry { id: format!("{}_{}", clip.video, *count - 1), caption: clip.texts.concat() }
        });
        files.push((
            pickle,
            serde_pickle::to_vec(&entries.collect::<Vec<_>>(), Default::default()).expect("plain data"),
        ));
        // MMPT takes what follows the slash.
        let lines = annotations.videos(set)?.into_iter().map(|id| format!("videos/{id}\n"));
        files.push((list, lines.collect::<String>().into_bytes()));
    }
    Ok(files)
}

fn msrvtt_files(annotations: &Annotations) -> Result<Files> {
    let mut files = Vec::from_iter(copy(annotations, Role::Jsfusion)?);
    // MMPT makes the 9k list of these two.
    for (set, role) in [(Set::Msrvtt7k, Role::List7k), (Set::MsrvttFull, Role::ListFull)] {
        if annotations.sets().contains(&set) {
            files.push((role.name(), format!("video_id\n{}\n", annotations.videos(set)?.join("\n")).into_bytes()));
        }
    }
    if annotations.file(Role::MsrvttCaptions).is_ok() {
        files.push((Role::MsrvttCaptions.name(), serde_json::to_vec(&annotations.msrvtt()?).expect("plain data")));
    }
    Ok(files)
}
