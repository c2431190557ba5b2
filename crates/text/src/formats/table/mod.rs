//! Tables of captions, whatever holds them. A row has a text or several, perhaps times, and perhaps its video.

mod delimited;
mod json;
mod layout;
mod parquet;
mod row;

use std::path::Path;

use reelpack_runtime::Result;

pub use json::ObjectRows;
pub use layout::{Layout, Scope, Unfit};

use super::parsed::Sink;
use crate::options::Options;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Delimited,
    JsonLines,
    JsonList,
    Parquet,
}

impl Container {
    /// That of the file's header or first rows.
    pub fn layout(self, path: &Path, options: &Options) -> Result<Result<Layout, Unfit>> {
        match self {
            Self::Delimited => delimited::layout(path, options),
            Self::JsonLines => json::layout_of_lines(path, options),
            Self::JsonList => json::layout_of_list(path, options),
            Self::Parquet => parquet::layout(path, options),
        }
    }

    pub fn read(self, path: &Path, scope: Scope, options: &Options, sink: &mut dyn Sink) -> Result<()> {
        let object_rows = || {
            let is_timed = self.layout(path, options)?.is_ok_and(|layout| layout.is_timed());
            Result::<_>::Ok(ObjectRows::new(path, scope, is_timed, options))
        };
        match self {
            Self::Delimited => delimited::read(path, scope, options, sink),
            Self::JsonLines => json::read_lines(path, object_rows()?, sink),
            Self::JsonList => json::read_list(path, object_rows()?, sink),
            Self::Parquet => parquet::read(path, scope, options, sink),
        }
    }
}
