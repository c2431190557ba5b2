//! Which objects there are. A run asks once, and then holds each object to the ETag that it was told.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::{ObjectMeta, ObjectStoreExt};
use reelpack_dataset::Stamp;
use xxhash_rust::xxh3::xxh3_64;

use super::request::{outage, wait};
use super::{Address, Bucket};
use crate::storage::{Entry, lock, tree};
use crate::wait::Wait;

/// What has been found out about a bucket.
#[derive(Default)]
pub struct Known {
    /// All that is below each of these folders, sorted by key.
    listed: HashMap<String, Arc<[Listed]>>,
    /// The keys that were asked for one by one.
    single: HashMap<String, Option<Version>>,
    /// Why the very first question got no answer. A dataset may name a million objects on a server that is gone.
    unreachable: Option<String>,
}

struct Listed {
    key: Box<str>,
    version: Version,
}

#[derive(Clone)]
pub struct Version {
    pub bytes: u64,
    pub etag: Option<Box<str>>,
    /// Stands for the ETag, or without one for the time of change.
    pub mark: u64,
}

impl From<&ObjectMeta> for Version {
    fn from(meta: &ObjectMeta) -> Self {
        // Some servers quote it in a header but not in a listing.
        let of_etag = meta.e_tag.as_deref().map(|etag| xxh3_64(etag.trim_matches('"').as_bytes()));
        let mark = of_etag.unwrap_or(meta.last_modified.timestamp() as u64);
        Self { bytes: meta.size, etag: meta.e_tag.as_deref().map(Into::into), mark }
    }
}

#[derive(Clone)]
pub struct Object {
    pub(super) address: Address,
    pub(super) version: Version,
}

impl Object {
    pub fn at(path: &Path) -> io::Result<Self> {
        let address = Address::of(path)?;
        let version = address.version()?.ok_or_else(nothing_there)?;
        Ok(Self { address, version })
    }

    pub fn stamp(&self) -> Stamp {
        Stamp { bytes: self.version.bytes, modified_ns: self.version.mark as i64 }
    }
}

fn nothing_there() -> io::Error {
    io::Error::new(ErrorKind::NotFound, "the bucket has no such object or folder")
}

/// Fails if it is no object either.
pub fn is_folder(path: &Path) -> io::Result<bool> {
    let address = Address::of(path)?;
    // The right to read an object does not include that to list, so a likely file is tried as one first.
    let is_file = || Ok::<_, io::Error>(address.version()?.is_some());
    let looks_like_file = address.key.extension().is_some() && !path.to_string_lossy().ends_with('/');
    if looks_like_file && is_file()? {
        return Ok(false);
    }
    if !entries(path)?.is_empty() || address.key.as_ref().is_empty() {
        return Ok(true);
    }
    if is_file()? { Ok(false) } else { Err(nothing_there()) }
}

pub fn entries(folder: &Path) -> io::Result<Vec<Entry>> {
    let Address { bucket, key } = Address::of(folder)?;
    let key = key.as_ref();
    let known = lock(&bucket.known).covering(key);
    let listed = known.map_or_else(|| bucket.list(key), Ok)?;
    Ok(tree::entries(&listed, |object| &object.key, key))
}

impl Known {
    /// The listing of this folder, or of one above it.
    fn covering(&self, folder: &str) -> Option<Arc<[Listed]>> {
        let above = folder.match_indices('/').map(|(at, _)| &folder[..at]);
        [""].into_iter().chain(above).chain([folder]).find_map(|folder| self.listed.get(folder)).cloned()
    }
}

impl Bucket {
    fn ask<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        if let Some(problem) = lock(&self.known).unreachable.clone() {
            return Err(outage(problem));
        }
        wait(request).inspect_err(|error| {
            let mut known = lock(&self.known);
            if error.kind() == ErrorKind::Other && known.listed.is_empty() && known.single.is_empty() {
                known.unreachable = Some(error.to_string());
            }
        })
    }

    /// Everything below the folder, a page at a time.
    fn list(&self, folder: &str) -> io::Result<Arc<[Listed]>> {
        let prefix = (!folder.is_empty()).then(|| format!("{folder}/"));
        let mut waiting = Wait::new(format!("the list of s3://{}/{folder}", self.name));
        let mut objects = Vec::new();
        let mut options = PaginatedListOptions::default();
        loop {
            waiting.go_on().map_err(io::Error::other)?;
            let page = self.ask(self.store.list_paginated(prefix.as_deref(), options.clone()))?;
            let listed = |meta: &ObjectMeta| Listed { key: meta.location.as_ref().into(), version: meta.into() };
            objects.extend(page.result.objects.iter().map(listed));
            options.page_token = page.page_token.filter(|token| !token.is_empty());
            if options.page_token.is_none() {
                break;
            }
        }
        objects.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        let objects: Arc<[Listed]> = objects.into();
        lock(&self.known).listed.insert(folder.to_owned(), objects.clone());
        Ok(objects)
    }
}

impl Address {
    /// `None` if there is no such object.
    fn version(&self) -> io::Result<Option<Version>> {
        let key = self.key.as_ref();
        let known = lock(&self.bucket.known);
        if let Some(version) = known.single.get(key) {
            return Ok(version.clone());
        }
        if let Some(listed) = known.covering(key.rsplit_once('/').map_or("", |(folder, _)| folder)) {
            let at = listed.binary_search_by(|object| (*object.key).cmp(key));
            return Ok(at.ok().map(|at| listed[at].version.clone()));
        }
        drop(known);
        let version = match self.bucket.ask(self.bucket.store.head(&self.key)) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            meta => Some(Version::from(&meta?)),
        };
        lock(&self.bucket.known).single.insert(key.to_owned(), version.clone());
        Ok(version)
    }
}
