//! Extracts a benchmark's videos, and lays them and its annotations out as MMPT's task configs expect.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use reelpack_dataset::downstream::{Annotations, Role, Set};
use reelpack_dataset::{Features, Key, read_text, remove_if_present, write_file};
use serde::Serialize;

use crate::progress::counted;
use crate::sources::Plan;
use crate::{Error, Result, extract};

const MISSING_FILE: &str = "missing_videos.tsv";
const EXAMPLES: usize = 5;

#[derive(Debug)]
pub struct Summary {
    pub extract: extract::Summary,
    pub features: PathBuf,
    pub sets: Vec<SetCounts>,
    /// Annotated videos that have neither a file nor features.
    pub missing: Vec<String>,
}

#[derive(Debug)]
pub struct SetCounts {
    pub set: Set,
    pub videos: usize,
    pub without_features: usize,
}

impl Summary {
    pub fn failures(&self) -> usize {
        self.extract.failures() + self.missing.len()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.extract)?;
        for &SetCounts { set, videos, without_features } in &self.sets {
            write!(f, "\n{set}: {}, {without_features} without features", counted(videos, "video"))?;
        }
        if !self.missing.is_empty() {
            let count = counted(self.missing.len(), "annotated video");
            let examples = &self.missing[..self.missing.len().min(EXAMPLES)];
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
    let plan = plan_only(videos, &wanted, &folder, options)?;
    let absent: Vec<&str> =
        wanted.into_iter().filter(|id| plan.video(id).is_none() && plan.rejected_file(id).is_none()).collect();
    let extract = extract::run(|| Ok(plan), &folder, options, extract::Mode::Extract)?.summary;

    // The user's own copies are left as they are.
    for (name, content) in files {
        let path = out.join(if is_youcook2 { "youcook" } else { "msrvtt" }).join(name);
        if !path.exists() {
            write_file(&path, &content)?;
        }
    }
    let extracted: HashSet<String> = Features::open(&folder)?.ids()?.into_iter().collect();
    let mut missing: Vec<String> = absent.into_iter().filter(|&id| !extracted.contains(id)).map(Into::into).collect();
    missing.sort_unstable();
    let rows = sets.iter().zip(&lists).flat_map(|(set, list)| {
        list.iter().filter(|id| missing.binary_search(id).is_ok()).map(move |id| format!("{id}\t{set}\n"))
    });
    match rows.collect::<String>() {
        rows if rows.is_empty() => remove_if_present(&folder.join(MISSING_FILE))?,
        rows => drop(write_file(&folder.join(MISSING_FILE), format!("video_id\tset\n{rows}").as_bytes())?),
    }
    let count = |(&set, list): (&Set, &Vec<String>)| SetCounts {
        set,
        videos: list.len(),
        without_features: list.iter().filter(|id| !extracted.contains(*id)).count(),
    };
    Ok(Summary { extract, sets: sets.iter().zip(&lists).map(count).collect(), features: folder, missing })
}

/// The plan of the videos that have these ids.
fn plan_only(videos: &[PathBuf], ids: &HashSet<&str>, out: &Path, options: &extract::Options) -> Result<Plan> {
    let keys: HashSet<Key> = ids.iter().map(|id| Key::of(id)).collect();
    let mut plan = Plan::new(videos, options.ids)?;
    plan.videos.retain(|video| keys.contains(&video.key()));
    plan.rejected.retain(|rejected| keys.contains(&Key::of(&rejected.id)) || rejected.source.is_none());
    if plan.is_empty() && !out.exists() {
        let example = ids.iter().min().unwrap_or(&"ID");
        let problem = format!("has none of the annotated videos, such as {example}.mp4; check --videos");
        return Err(Error::invalid(videos.first().map_or(Path::new(""), PathBuf::as_path), problem));
    }
    Ok(plan)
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
    // MMPT would take the user's own table for the benchmark's.
    let is_benchmarks = annotations.file(Role::Jsfusion).is_ok_and(|path| Role::by_name(path).is_some());
    let mut files = Vec::from_iter(copy(annotations, Role::Jsfusion)?.filter(|_| is_benchmarks));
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
