//! MMPT's ShardedTensor: items of any length joined in `P_data.npy`, cut by `P_starts.npy`.

use std::path::{Path, PathBuf};

use crate::npy::{Dtype, Npy, RowType};
use crate::{Error, NewFile, Result, Written, write_file};

/// The data file and the starts file of the tensor at `path`.
pub fn files(path: &Path) -> [PathBuf; 2] {
    ["_data.npy", "_starts.npy"].map(|ending| {
        let mut name = path.as_os_str().to_owned();
        name.push(ending);
        name.into()
    })
}

/// Writes a tensor whose items have `lengths` rows; `fill` appends their bytes, in order.
/// Returns each file with its checksum.
pub fn write<E: From<Error>>(
    path: &Path,
    row_type: &RowType,
    lengths: impl IntoIterator<Item = usize>,
    fill: impl FnOnce(&mut NewFile) -> Result<(), E>,
) -> Result<Written, E> {
    let mut starts = vec![0];
    let mut rows = 0;
    for length in lengths {
        rows += length;
        starts.push(rows as i64);
    }
    let [data_path, starts_path] = files(path);
    let mut data = NewFile::create(&data_path)?;
    data.append(&row_type.header(rows))?;
    fill(&mut data)?;
    let data = data.commit()?;
    let header = RowType::new(Dtype::I64, &[]).header(starts.len());
    let starts = write_file(&starts_path, &[&header, bytemuck::cast_slice(&starts)].concat())?;
    Ok([(data_path, data), (starts_path, starts)].into())
}

/// A tensor whose offsets have been read and checked against its data file.
pub struct ShardedTensor {
    pub data: Npy,
    starts: Vec<i64>,
}

impl ShardedTensor {
    pub fn open(path: &Path) -> Result<Self> {
        let [data_path, starts_path] = files(path);
        let data = Npy::open(&data_path)?;
        let starts_file = Npy::open(&starts_path)?;
        let starts: Vec<i64> = starts_file.read()?;
        let spans_data = starts.first() == Some(&0) && starts.last() == Some(&(data.rows as i64));
        if starts_file.row_type != RowType::new(Dtype::I64, &[]) || !spans_data || !starts.is_sorted() {
            let problem =
                format!("does not hold int64 offsets that rise from 0 to {}; make the shard again", data.rows);
            return Err(Error::invalid(starts_path, problem));
        }
        Ok(Self { data, starts })
    }

    pub fn starts(&self) -> &[i64] {
        &self.starts
    }

    /// The rows of each item.
    pub fn lengths(&self) -> impl ExactSizeIterator<Item = usize> {
        self.starts.windows(2).map(|pair| (pair[1] - pair[0]) as usize)
    }

    /// The item that holds this byte of the data.
    pub fn item_at(&self, byte: u64) -> usize {
        let row = (byte / self.data.row_type.bytes().max(1)) as i64;
        self.starts.partition_point(|&start| start <= row) - 1
    }
}
