//! Makes a build's shards in a folder of their own and swaps that in whole, so that no reader
//! finds shards of two builds side by side.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use reelpack_dataset::layout::{ShardName, Shards, Split};

use crate::Result;
use crate::files::Written;
use crate::progress::note;
use reelpack_dataset::IoContext;

pub struct Staging {
    pub folder: PathBuf,
    pub live: PathBuf,
    /// Keeps a second build of the same dataset waiting.
    _lock: File,
}

impl Staging {
    /// What a killed build left in the folder is kept, for reuse.
    pub fn open(out: &Path) -> Result<Self> {
        let (folder, live) = (out.join("shards.next"), out.join("shards"));
        let lock = fs::create_dir_all(out).and_then(|()| File::open(out)).or_cannot("create", out)?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            note(format_args!("Waiting for another build that is packing {}", out.display()));
            lock.lock().or_cannot("lock", out)?;
        }
        Ok(Self { folder, live, _lock: lock })
    }

    /// Publishes the `written` files of the folder, and returns them under their new paths.
    pub fn publish(&self, written: Written) -> Result<Written> {
        let keep: std::collections::HashSet<_> = written.iter().map(|(path, _)| path).collect();
        self.sweep(|path| !keep.contains(&path.to_owned()))?;
        // Files that the user put among the shards stay.
        for name in reelpack_dataset::names_in(&self.live)?.iter().filter(|name| !is_ours(name)) {
            fs::rename(self.live.join(name), self.folder.join(name)).or_cannot("move", &self.live.join(name))?;
        }
        let retired = self.folder.with_extension("last");
        if exchange(&self.folder, &self.live).is_ok() {
            fs::remove_dir_all(&self.folder).or_cannot("remove", &self.folder)?;
        } else {
            // There was no live folder, or NFS cannot swap. For a moment there is none, which is no mix either.
            if self.live.exists() {
                let _ = fs::remove_dir_all(&retired);
                fs::rename(&self.live, &retired).or_cannot("move", &self.live)?;
            }
            fs::rename(&self.folder, &self.live).or_cannot("move", &self.folder)?;
        }
        let _ = fs::remove_dir_all(&retired);
        Ok(written
            .into_iter()
            .map(|(path, checksum)| (self.live.join(path.file_name().expect("a file")), checksum))
            .collect())
    }

    fn sweep(&self, is_stale: impl Fn(&Path) -> bool) -> Result<()> {
        let names: Vec<String> = reelpack_dataset::names_in(&self.folder)?;
        let stale =
            names.iter().filter(|name| is_ours(name)).map(|name| self.folder.join(name)).filter(|path| is_stale(path));
        Ok(stale.into_iter().try_for_each(|path| reelpack_dataset::remove_if_present(&path))?)
    }
}

fn is_ours(name: &str) -> bool {
    let shards = Shards(Path::new(""));
    let tables = [shards.meta(Split::Train), shards.meta(Split::Val), shards.rate_file(), shards.model_file()];
    tables.contains(&name.into()) || name.starts_with(".reelpack-") || ShardName::parse(name).is_some()
}

fn exchange(a: &Path, b: &Path) -> rustix::io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)
}
