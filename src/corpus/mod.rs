//! All videos of a dataset, as one build sees and changes them. It is read from the store and saved to a new one.

mod admit;
mod aliases;
mod cues;
mod import;
mod lengths;
mod lists;
mod recover;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use reelpack_dataset::generation::Draft;
use reelpack_dataset::layout::{self, Sides};
use reelpack_dataset::store::{Manifest, Place, State, Store, Video};
use reelpack_dataset::{Fingerprint, Key};

pub use aliases::Aliases;
pub use cues::{Cues, Spool, StoredTracks, Version};
pub use lengths::Lengths;
pub use lists::{Drawing, EarlierLists, write_lists};
pub(crate) use recover::recover_features;

use crate::Result;
use crate::ledger::{Ledger, fingerprint};

pub struct Corpus {
    pub state: State,
    /// In no order.
    videos: Vec<Video>,
    /// Of each of those, in this build.
    standings: Vec<Standing>,
    /// The place of each video by its id, and by any former id that no other video has.
    places: HashMap<Key, usize>,
    pub aliases: Aliases,
    pub cues: Cues,
    /// What the places in the lists were drawn with, if that is known.
    pub drawn_with: Option<Drawing>,
    /// The places that the lists give to videos that the corpus does not have yet.
    reserved: HashMap<Key, Place>,
    pub rows_per_second: f64,
    /// The folder of the next store.
    next_store: PathBuf,
}

/// How a video stands to the inputs of this build.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Standing {
    /// Its file is not among them.
    #[default]
    Absent,
    Given,
    /// Its rows are one file's and another file has claimed its id, so new text might be for either.
    Contested,
}

impl Corpus {
    /// What the dataset has published so far. One that has no store is taken in from MMPT's files.
    pub fn open(draft: &Draft) -> Result<Self> {
        let dataset = draft.dataset();
        let store = dataset.join(layout::STORE);
        let mut corpus = Self::empty(draft.folder());
        if let Some(state) = State::read(&store)? {
            corpus.state = state;
            corpus.videos = Store(&store).read_videos()?;
            corpus.standings = vec![Standing::Absent; corpus.videos.len()];
            corpus.cues = Cues::open(Store(&store))?;
            corpus.index();
        } else if let Some(manifest) = Manifest::read(&dataset.join(layout::MANIFEST))? {
            corpus.import(dataset, manifest)?;
        }
        corpus.take_places_from(EarlierLists::read(dataset)?);
        Ok(corpus)
    }

    fn empty(draft: &Path) -> Self {
        Self {
            state: State::default(),
            videos: Vec::new(),
            standings: Vec::new(),
            places: HashMap::new(),
            aliases: Aliases::default(),
            cues: Cues::default(),
            drawn_with: None,
            reserved: HashMap::new(),
            rows_per_second: 1.0,
            next_store: draft.join(layout::STORE),
        }
    }

    /// Users may write or edit the lists, or delete them to have all drawn anew.
    fn take_places_from(&mut self, mut lists: EarlierLists) {
        self.drawn_with = lists.drawn_with;
        for video in &mut self.videos {
            video.place = lists.places.remove(&Key::of(&video.id));
        }
        lists.places.shrink_to_fit();
        self.reserved = lists.places;
    }

    fn index(&mut self) {
        let former =
            self.videos.iter().enumerate().flat_map(|(at, video)| video.former_ids.iter().map(move |id| (id, at)));
        let present = self.videos.iter().map(|video| &video.id).zip(0..);
        self.places = former.chain(present).map(|(id, at)| (Key::of(id), at)).collect();
    }

    pub fn videos(&self) -> &[Video] {
        &self.videos
    }

    /// Their ids must stay as they are.
    pub fn videos_mut(&mut self) -> &mut [Video] {
        &mut self.videos
    }

    pub fn standing(&self, at: usize) -> Standing {
        self.standings[at]
    }

    /// The place in [`Self::videos`] of the video that has this id, or else had it.
    pub fn find(&self, id: &str) -> Option<usize> {
        self.places.get(&Key::of(id)).copied()
    }

    pub fn video(&self, id: &str) -> Option<&Video> {
        self.find(id).map(|at| &self.videos[at])
    }

    /// Adds a video of which nothing is known yet, and returns its place.
    pub fn add(&mut self, id: &str) -> usize {
        self.places.insert(Key::of(id), self.videos.len());
        self.videos.push(Video { place: self.reserved.remove(&Key::of(id)), ..Video::new(id) });
        self.standings.push(Standing::Absent);
        self.videos.len() - 1
    }

    /// The place of the video that has this very id, which is added if there is none.
    fn find_or_add(&mut self, id: &str) -> usize {
        let has_it_now = |&at: &usize| self.videos[at].id == id || Key::of(&self.videos[at].id) == Key::of(id);
        self.find(id).filter(has_it_now).unwrap_or_else(|| self.add(id))
    }

    /// Forgets the other videos, and sorts these by id, so that equal corpora are alike whatever their history.
    pub fn retain(&mut self, mut is_kept: impl FnMut(&Video) -> bool) {
        if self.videos.iter().all(&mut is_kept) && self.videos.is_sorted_by_key(|video| &video.id) {
            return;
        }
        let mut kept: Vec<_> =
            self.videos.drain(..).zip(self.standings.drain(..)).filter(|(video, _)| is_kept(video)).collect();
        kept.sort_by(|(a, _), (b, _)| a.id.cmp(&b.id));
        (self.videos, self.standings) = kept.into_iter().unzip();
        self.index();
    }

    /// Whether the dataset has ever been given captions. If not, it is one of features alone.
    pub fn has_captions(&self) -> bool {
        !self.state.sources.captions.is_empty()
    }

    /// The length of a video's rows, if it has any.
    pub fn seconds(&self, video: &Video) -> Option<f64> {
        (video.rows > 0).then(|| video.rows as f64 / self.rows_per_second)
    }

    /// The same by the video's file, which need not end with a whole row.
    pub fn duration(&self, video: &Video) -> Option<f64> {
        let by_rows = self.seconds(video)?;
        let stated = video.facts.to_map().get("duration").and_then(serde_json::Value::as_f64);
        Some(stated.filter(|_| !video.is_damaged).unwrap_or(by_rows))
    }

    /// The videos of each list, in its order.
    pub fn listed(&self) -> Sides<Vec<&Video>> {
        lists::listed(&self.videos)
    }

    /// Those of train, then those of val, then the rest.
    pub fn in_order_of_tables(&self) -> Vec<&Video> {
        let Sides { train, val } = self.listed();
        train.into_iter().chain(val).chain(self.videos.iter().filter(|video| video.place.is_none())).collect()
    }

    /// Stands for what `part` takes of every video.
    pub fn fingerprint_of<'a, T: std::hash::Hash>(&'a self, part: impl Fn(&'a Video) -> T) -> Fingerprint {
        Fingerprint::of_each(self.videos.iter().map(|video| (&video.id, part(video))))
    }

    pub fn next_store(&self) -> Store<'_> {
        Store(&self.next_store)
    }

    /// Writes the videos and their text into the next store.
    pub fn save_videos(&mut self, ledger: &Ledger) -> Result<()> {
        self.cues.save(&mut self.videos, Store(&self.next_store), ledger)?;
        let store = self.next_store();
        ledger.or_write(fingerprint(("store", self.fingerprint_of(|video| video))), &store.videos_file(), |_| {
            Ok(store.write_videos(&self.videos)?)
        })
    }

    pub fn save_state(&self, ledger: &Ledger) -> Result<()> {
        ledger.add([(State::file(&self.next_store), self.state.write(&self.next_store)?)]);
        Ok(())
    }
}
