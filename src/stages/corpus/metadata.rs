//! Gives videos the user's own columns, from yt-dlp's `.info.json` files and from tables.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rayon::prelude::*;
use reelpack_dataset::id::Naming;
use reelpack_dataset::store::{Columns, Sources, Video};
use reelpack_dataset::{Fingerprint, IoContext, Stamp};
use serde_json::json;

use super::CorpusStage;
use super::split::Wish;
use crate::account::Account;
use crate::captions::metadata::{InfoFiles, Table};
use crate::corpus::{Aliases, Corpus, Standing};
use crate::ledger::Ledger;
use crate::progress::counted;
use crate::{Error, Result, stop, storage};

pub struct MetadataStage {
    info: InfoFiles,
    tables: Vec<UsersTable>,
    /// Stands for both.
    inputs: Fingerprint,
}

struct UsersTable {
    path: PathBuf,
    table: Table,
    /// The columns that any row has.
    names: HashSet<String>,
}

impl UsersTable {
    fn read(path: &Path, naming: Naming) -> Result<Self> {
        let table = Table::read(path, naming)?;
        let mut names = HashSet::new();
        for id in table.ids() {
            let row = table.get(id).unwrap_or_default();
            Wish::of(&row).map_err(|problem| Error::invalid(path, format!("the video {id:?} {problem}")))?;
            names.extend(row.into_iter().map(|(name, _)| name));
        }
        Ok(Self { path: path.to_owned(), table, names })
    }

    /// Its columns replace those of their names, even where they are empty. Others stay.
    fn apply_to(&self, video: &mut Video, aliases: &Aliases) {
        let Some(row) = aliases.names_of(video).find_map(|id| self.table.get(id)) else { return };
        let mut columns = video.metadata.to_map();
        columns.retain(|name, _| row.contains_key(name) || !self.names.contains(name));
        columns.extend(row);
        video.metadata = Columns::new(&columns);
    }
}

impl MetadataStage {
    /// The `.info.json` files are looked for in `folders`.
    pub fn open(folders: &[PathBuf], tables: &[PathBuf], naming: Naming) -> Result<Self> {
        let info = InfoFiles::find(folders, naming)?;
        let stamps: Vec<Stamp> =
            tables.iter().map(|path| Stamp::of(path).or_cannot("open", path)).collect::<Result<_, _>>()?;
        let inputs = Fingerprint::of((info.version(), tables, stamps, naming));
        let tables = tables.iter().map(|path| UsersTable::read(path, naming)).collect::<Result<_>>()?;
        Ok(Self { info, tables, inputs })
    }

    pub fn may_give_licences(&self) -> bool {
        !self.info.is_empty() || self.tables.iter().any(|table| table.names.contains("licence"))
    }

    fn is_idle(&self) -> bool {
        self.info.is_empty() && self.tables.is_empty()
    }
}

impl CorpusStage for MetadataStage {
    fn name(&self) -> &'static str {
        "metadata"
    }

    fn record(&self, corpus: &mut Corpus, _: &Ledger) -> Result<()> {
        let paths: Vec<PathBuf> = self.tables.iter().map(|table| table.path.clone()).collect();
        Sources::add(&mut corpus.state.sources.metadata, &paths);
        Ok(())
    }

    fn fingerprint(&self, corpus: &Corpus) -> Result<Fingerprint> {
        let videos = corpus.videos().iter().enumerate().filter(|_| !self.is_idle());
        let each = videos.map(|(at, video)| (&video.id, &video.info, &video.metadata, corpus.standing(at)));
        Ok(Fingerprint::of((corpus.aliases.applied_to(self.inputs), Fingerprint::of_each(each))))
    }

    fn run(&mut self, corpus: &mut Corpus) -> Result<Account> {
        if self.is_idle() {
            return Ok(Account::default());
        }
        let mut lines = Vec::new();
        for UsersTable { path, table, .. } in &self.tables {
            let unknown: Vec<&str> =
                table.ids().filter(|id| corpus.find(id).is_none() && !corpus.aliases.has(id)).collect();
            let Some(example) = unknown.first() else { continue };
            if unknown.len() == table.len() {
                let remedy = "its first column, or one called id, should hold the videos' names; check --ids too";
                return Err(Error::invalid(
                    path,
                    format!("names no video of the dataset, but for example {example:?}; {remedy}"),
                ));
            }
            let count = counted(unknown.len(), "row");
            lines.push(format!(
                "metadata: {count} of {} for no video of the dataset, such as {example:?}",
                Sources::name_of(path)
            ));
        }

        let standings: Vec<Standing> = (0..corpus.videos().len()).map(|at| corpus.standing(at)).collect();
        let aliases = corpus.aliases.clone();
        let videos = corpus.videos_mut().par_iter_mut().zip(standings);
        let videos = videos.filter(|(_, standing)| *standing != Standing::Contested);
        let update = |(video, standing): (&mut Video, Standing)| {
            // A file among this build's videos is not about a namesake from elsewhere.
            let info = (standing == Standing::Given || video.rows == 0)
                .then(|| aliases.names_of(video).find_map(|id| self.info.read(id)));
            if let Some(info) = info.flatten() {
                video.info = Columns::new(&info.columns);
                video.stated_length = info.duration.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            }
            self.tables.iter().for_each(|table| table.apply_to(video, &aliases));
            stop::check()
        };
        storage::without_outage(|| storage::patiently(|| videos.try_for_each(update)))?;
        Ok(Account { counts: json!(null), text: lines.join("\n"), failures: 0 })
    }
}
