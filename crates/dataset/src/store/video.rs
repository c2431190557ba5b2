//! All that the store knows of one video: a line of `store/videos.jsonl`.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Cause, Span};
use crate::layout::Split;
use crate::{Fingerprint, Kind, Stats, Subset, Xxh3};

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// It holds no time and no place on a machine, so equal builds have equal stores.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Video {
    pub id: String,
    /// What it was called before it was renamed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub former_ids: Vec<String>,
    /// Its path from the folder that was named.
    #[serde(skip_serializing_if = "is_default")]
    pub source: Option<Box<str>>,
    /// The file that its rows come from. Its text and metadata belong to that file, and go if another replaces it.
    #[serde(skip_serializing_if = "is_default")]
    pub content: Option<Content>,
    /// 0 without a usable feature file.
    #[serde(skip_serializing_if = "is_default")]
    pub rows: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub has_bad_features: bool,
    /// Whether it has rows in spite of decoding errors, or of being cut short.
    #[serde(skip_serializing_if = "is_default")]
    pub is_damaged: bool,
    /// Why the latest file of this id failed. Any rows are then an earlier file's.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Cause>,
    /// From the per-video stages.
    #[serde(skip_serializing_if = "is_default")]
    pub facts: Columns,
    /// What the analysis of its pictures is saved under, among the features.
    #[serde(skip_serializing_if = "is_default")]
    pub analysis: Option<Fingerprint>,
    /// The id of the one to keep of its copies, unless that is itself.
    #[serde(skip_serializing_if = "is_default")]
    pub duplicate_of: Option<Box<str>>,
    #[serde(skip_serializing_if = "is_default")]
    pub bar: Option<Bar>,
    /// From its `.info.json`.
    #[serde(skip_serializing_if = "is_default")]
    pub info: Columns,
    /// Its length, by the same file.
    #[serde(skip_serializing_if = "is_default")]
    pub stated_length: Option<Duration>,
    /// From `--metadata`.
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: Columns,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<Text>,
    /// `None` if curation is off, or left the video as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub curation: Option<Box<Curation>>,
    #[serde(skip_serializing_if = "is_default")]
    pub place: Option<Place>,
    #[serde(skip_serializing_if = "is_default")]
    pub left_out: Option<Reason>,
}

impl Video {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    /// Its id, and then those that it has had.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        [&self.id].into_iter().chain(self.former_ids.iter().rev()).map(String::as_str)
    }

    /// An id that it shares with all its copies.
    pub fn original(&self) -> &str {
        self.duplicate_of.as_deref().unwrap_or(&self.id)
    }

    /// The user's columns. The table wins over the `.info.json`.
    pub fn users_columns(&self) -> Map<String, Value> {
        let mut columns = self.info.to_map();
        columns.extend(self.metadata.to_map());
        columns
    }

    /// That of its text.
    pub fn kind(&self) -> Kind {
        self.text.as_ref().map(|text| text.kind).unwrap_or_default()
    }

    pub fn is_curated_out(&self) -> bool {
        self.curation.as_ref().is_some_and(|curation| curation.is_removed)
    }

    pub fn is_excluded(&self) -> bool {
        matches!(self.left_out, Some(Reason::Excluded | Reason::DuplicateOfExcluded | Reason::CopyOfRemoved))
    }

    /// Whether its text may leave the store.
    pub fn has_published_text(&self) -> bool {
        self.text.is_some() && !self.is_excluded() && !self.is_curated_out()
    }

    /// Stands for its cues as curation has left them.
    pub fn curated_hash(&self) -> Option<Xxh3> {
        let curated = self.curation.as_ref().and_then(|curation| curation.span);
        curated.or(self.text.as_ref().map(|text| text.span)).map(|span| span.xxh3)
    }
}

/// The kind of video that one is a copy of, which keeps it out of the lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bar {
    Removed,
    /// One in a folder that `--exclude` has named.
    Excluded,
}

/// What a video file holds. Extraction hashes it; one whose rows were adopted is hashed only if it is
/// small, or once another file has the same size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Content {
    pub bytes: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub xxh3: Option<Xxh3>,
}

impl Content {
    /// Whether nothing that is known tells the two apart.
    pub fn may_be(self, other: Self) -> bool {
        self.bytes == other.bytes && self.xxh3.zip(other.xxh3).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

/// Named values, kept as JSON until they are needed: there are some for each of millions of videos.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Columns(Option<Box<RawValue>>);

impl Columns {
    pub fn new(columns: &Map<String, Value>) -> Self {
        Self((!columns.is_empty()).then(|| serde_json::value::to_raw_value(columns).expect("plain data")))
    }

    pub fn to_map(&self) -> Map<String, Value> {
        self.json().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// These, with `others` added or in their place.
    pub fn with(&self, others: &Self) -> Self {
        if self.is_empty() {
            return others.clone();
        }
        let mut columns = self.to_map();
        columns.extend(others.to_map());
        Self::new(&columns)
    }

    /// Whether [`Self::with`] would surely change nothing, which is told without parsing either.
    pub fn includes(&self, others: &Self) -> bool {
        let Some(fields) = others.json().map(|json| &json[1..json.len() - 1]) else { return true };
        let mut rests = self.json().into_iter().flat_map(|json| json.split(fields).skip(1));
        rests.any(|rest| rest.starts_with([',', '}']))
    }

    fn json(&self) -> Option<&str> {
        self.0.as_deref().map(RawValue::get)
    }
}

impl PartialEq for Columns {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl Hash for Columns {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.json().hash(hasher);
    }
}

/// A video's deduplicated cues.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Text {
    /// The caption file, or the video's own if the text is embedded, or the speech model.
    pub source: Box<str>,
    /// Stands for the name of the file or folder that was given. Only that can take the text away again.
    /// For embedded or transcribed text, it stands for the options that it was made with.
    pub origin: Xxh3,
    /// In [`super::Store::cues_file`].
    pub span: Span,
    pub before_dedup: Stats,
    pub stats: Stats,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: Kind,
    /// Where the caption file puts the video. A `split` in its metadata counts for more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subset: Option<Subset>,
    /// Whether any caption has no times, and waits to end with the video.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_open_ends: bool,
    /// Whether it comes from a text track.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_embedded: bool,
    /// Whether a speech model wrote it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_transcribed: bool,
}

impl Text {
    /// Of timed speech from a caption file.
    pub fn new(source: Box<str>, origin: Xxh3, span: Span, stats: Stats) -> Self {
        Self {
            source,
            origin,
            span,
            before_dedup: stats,
            stats,
            kind: Kind::Speech,
            subset: None,
            has_open_ends: false,
            is_embedded: false,
            is_transcribed: false,
        }
    }
}

/// What curation did to a video.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct Curation {
    pub is_removed: bool,
    /// Its lines in the list of removals, which say why it or some of its cues went.
    pub removals: String,
    /// Where those lines stand among other videos'.
    pub order: usize,
    /// Its cues in [`super::Store::curated_file`], if they have changed.
    pub span: Option<Span>,
    pub cues: usize,
}

/// Where a video stands in the lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    pub split: Split,
    pub index: usize,
}

/// Why a video is in neither list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NoCaptions,
    NoFeatures,
    NoCueInVideo,
    BadFeatures,
    Curated,
    Excluded,
    DuplicateOfExcluded,
    BridgesSplits,
    Failed,
    TestSplit,
    CopyOfHeldOut,
    CopyOfRemoved,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NoCaptions => "with features but no captions",
            Self::NoFeatures => "with captions but no features",
            Self::NoCueInVideo => "with no cue that starts before the video ends",
            Self::BadFeatures => "with an unusable feature file",
            Self::Curated => "removed by curation",
            Self::Excluded => "on an --exclude list",
            Self::DuplicateOfExcluded => "nearly the same as an excluded one",
            Self::BridgesSplits => "nearly the same as videos on both sides",
            Self::Failed => "that failed, without captions",
            Self::TestSplit => "in the test split",
            Self::CopyOfHeldOut => "kept out of train for being a copy of one in val or test",
            Self::CopyOfRemoved => "kept out for being a copy of a removed one",
        })
    }
}
