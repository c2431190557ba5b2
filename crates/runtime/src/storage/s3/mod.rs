//! Objects in S3, or on any server that speaks it, through the `object_store` crate.

mod cache;
mod http;
mod listing;
mod request;
mod settings;
mod upload;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use object_store::aws::AmazonS3;
use object_store::path::Path as Key;
use rayon::{ThreadPool, ThreadPoolBuilder};
use reelpack_dataset::mount::S3;

pub use listing::{Object, entries, is_folder};
pub use request::without_outage;
pub use upload::{Upload, remove, upload};

use super::lock;
use crate::{Error, Result};

/// Requests that may be under way at once. They mostly wait, so they are many more than the cores.
const LINES: usize = 32;

static BUCKETS: LazyLock<Mutex<HashMap<String, Arc<Bucket>>>> = LazyLock::new(Mutex::default);
static POOL: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(LINES.max(crate::cores())).build().ok());

struct Bucket {
    name: String,
    store: AmazonS3,
    known: Mutex<listing::Known>,
}

#[derive(Clone)]
struct Address {
    bucket: Arc<Bucket>,
    /// Empty for the bucket itself.
    key: Key,
}

impl Address {
    fn of(path: &Path) -> io::Result<Self> {
        let invalid = |problem| io::Error::new(ErrorKind::InvalidInput, problem);
        let rest = path.to_str().and_then(|path| path.strip_prefix(S3)).ok_or_else(|| invalid("it is not UTF-8"))?;
        let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
        if name.is_empty() || !name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-._".contains(&c)) {
            return Err(invalid("it names no bucket, as s3://bucket/folder does"));
        }
        let key =
            Key::parse(key).map_err(|_| invalid("its key has //, a part of dots alone, or a control character"))?;
        let mut buckets = lock(&BUCKETS);
        if !buckets.contains_key(name) {
            let bucket = Bucket { name: name.to_owned(), store: settings::open(name)?, known: Mutex::default() };
            buckets.insert(name.to_owned(), Arc::new(bucket));
        }
        Ok(Self { bucket: buckets[name].clone(), key })
    }
}

/// Refuses an argument that has `s3://KEY:SECRET@bucket`, before any message or file can repeat it.
pub fn must_have_no_secret(argument: &OsStr) -> Result<()> {
    let text = argument.to_string_lossy();
    let mut buckets = text.split(S3).skip(1).filter_map(|rest| rest.split(['/', ',']).next());
    if buckets.any(|bucket| bucket.contains([':', '@'])) {
        let remedy = "set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL instead";
        return Err(Error::Usage(format!(
            "an s3:// address starts with its bucket, not with keys or a host; {remedy}"
        )));
    }
    Ok(())
}

/// Runs parallel `work` that reads many small files. Once S3 is in use, it gets a thread for each request.
pub fn patiently<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let is_in_use = !lock(&BUCKETS).is_empty();
    match is_in_use.then(|| POOL.as_ref()).flatten() {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// For work that only saves time, and so may be left undone.
pub fn in_background(work: impl FnOnce() + Send + 'static) {
    if let Some(pool) = &*POOL {
        pool.spawn_fifo(work);
    }
}
