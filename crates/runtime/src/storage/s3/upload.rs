//! Writes files to S3, in parts and in bounded memory.

use std::path::Path;
use std::{io, thread};

use object_store::multipart::{MultipartStore, PartId};
use object_store::{MultipartId, ObjectStoreExt};
use reelpack_dataset::SharedFile;

use super::Address;
use super::request::{wait, wait_briefly};

const SMALLEST_PART: u64 = 8 << 20;
/// S3 takes no more.
const MOST_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;

/// Makes the object at `target` a copy of the file. It appears whole, or not at all.
pub fn upload(file: &SharedFile, target: &Path) -> io::Result<()> {
    if file.bytes() > SMALLEST_PART {
        return Upload::send(file, target)?.publish();
    }
    let Address { bucket, key } = Address::of(target)?;
    wait(bucket.store.put(&key, file.read_at(0, file.bytes() as usize)?.into())).map(drop)
}

pub fn remove(object: &Path) -> io::Result<()> {
    let Address { bucket, key } = Address::of(object)?;
    wait(bucket.store.delete(&key))
}

/// A file that the server has, but does not show yet. Dropping it has the server discard it.
pub struct Upload {
    address: Address,
    /// `None` once it is published.
    id: Option<MultipartId>,
    parts: Vec<PartId>,
}

impl Upload {
    pub fn send(file: &SharedFile, target: &Path) -> io::Result<Self> {
        let address = Address::of(target)?;
        let Address { bucket, key } = address.clone();
        let id = wait(bucket.store.create_multipart(&key))?;
        let mut upload = Self { address, id: Some(id.clone()), parts: Vec::new() };

        let part_bytes = SMALLEST_PART.max(file.bytes().div_ceil(MOST_PARTS));
        let send_part = &|number: u64| {
            let start = number * part_bytes;
            let bytes = file.read_at(start, part_bytes.min(file.bytes() - start) as usize)?;
            wait(bucket.store.put_part(&key, &id, number as usize, bytes.into()))
        };
        let numbers = Vec::from_iter(0..file.bytes().div_ceil(part_bytes).max(1));
        for numbers in numbers.chunks(PARTS_AT_ONCE) {
            // Not on rayon's pool, whose waiting threads would go on to write further files.
            let sent: io::Result<Vec<PartId>> = thread::scope(|scope| {
                let senders = Vec::from_iter(numbers.iter().map(|&number| scope.spawn(move || send_part(number))));
                senders.into_iter().map(|sender| sender.join().expect("sending does not panic")).collect()
            });
            upload.parts.extend(sent?);
        }
        Ok(upload)
    }

    pub fn publish(mut self) -> io::Result<()> {
        let Address { bucket, key } = &self.address;
        let id = self.id.as_ref().expect("it is published once");
        wait(bucket.store.complete_multipart(key, id, self.parts.clone()))?;
        self.id = None;
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(id) = &self.id {
            wait_briefly(self.address.bucket.store.abort_multipart(&self.address.key, id));
        }
    }
}
