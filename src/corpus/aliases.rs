//! What a build's captions and tables mean by a name, where a member of an archive has another id than its name gives.

use std::collections::HashMap;

use reelpack_dataset::store::Video;
use reelpack_dataset::{Fingerprint, Key};

use crate::sources::Alias;

/// In this build, such a name stands for the video that was given under it, and not for the one that has it as its id.
#[derive(Clone, Default)]
pub struct Aliases {
    /// By name.
    ids: HashMap<Key, Box<str>>,
    /// By id.
    names: HashMap<Key, Box<str>>,
    /// `None` if there are none.
    fingerprint: Option<Fingerprint>,
}

impl Aliases {
    pub fn new(aliases: &[Alias]) -> Self {
        Self {
            ids: aliases.iter().map(|alias| (Key::of(&alias.name), alias.id.clone())).collect(),
            names: aliases.iter().map(|alias| (Key::of(&alias.id), alias.name.clone())).collect(),
            fingerprint: (!aliases.is_empty()).then(|| Fingerprint::of(aliases)),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        !self.ids.is_empty() && self.ids.contains_key(&Key::of(name))
    }

    /// Turns a name into the id that it stands for.
    pub fn resolve(&self, name: &mut String) {
        if self.has(name) {
            *name = self.ids[&Key::of(name)].to_string();
        }
    }

    /// All that the inputs may call this video, best first.
    pub fn names_of<'a>(&'a self, video: &'a Video) -> impl Iterator<Item = &'a str> {
        let alias = self.names.get(&Key::of(&video.id)).map(|name| &**name);
        alias.into_iter().chain(video.ids().filter(|id| !self.has(id)))
    }

    /// Stands for these `inputs` as the aliases have them read.
    pub fn applied_to(&self, inputs: Fingerprint) -> Fingerprint {
        self.fingerprint.map_or(inputs, |aliases| Fingerprint::of((inputs, aliases)))
    }
}
