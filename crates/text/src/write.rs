//! Writes videos' records one by one, as `raw_caption.json` or as MMPT's pickle of JSON strings.

use std::path::Path;

use reelpack_dataset::pickle::op;
use reelpack_dataset::{Checksum, NewFile, has_extension, is_same_file};
use reelpack_runtime::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Pickle,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        if has_extension(path, &["json"]) {
            Ok(Self::Json)
        } else if has_extension(path, &["pkl", "pickle"]) {
            Ok(Self::Pickle)
        } else {
            Err(Error::Usage(format!("{}: --out must end in .pkl or .json", path.display())))
        }
    }
}

/// The file gets its name only on [`commit`](Self::commit).
pub struct Writer {
    format: Format,
    file: NewFile,
    is_empty: bool,
}

impl Writer {
    pub fn create(path: &Path, format: Format) -> Result<Self> {
        let mut file = NewFile::create(path)?;
        match format {
            Format::Json => file.append(b"{\n")?,
            Format::Pickle => file.append(&[op::PROTO, 2, op::EMPTY_DICT])?,
        }
        Ok(Self { format, file, is_empty: true })
    }

    /// `record` is as [`crate::record::encode`] gives it.
    pub fn append(&mut self, id: &str, record: &[u8]) -> Result<()> {
        match self.format {
            Format::Json => {
                if !self.is_empty {
                    self.file.append(b",\n")?;
                }
                self.file.append(&serde_json::to_vec(id).expect("a string"))?;
                self.file.append(b": ")?;
                self.file.append(record)?;
            }
            Format::Pickle => {
                self.pickle_string(id.as_bytes())?;
                self.pickle_string(record)?;
                self.file.append(&[op::SETITEM])?;
            }
        }
        self.is_empty = false;
        Ok(())
    }

    fn pickle_string(&mut self, text: &[u8]) -> Result<()> {
        self.file.append(&[op::BINUNICODE])?;
        self.file.append(&(text.len() as u32).to_le_bytes())?;
        Ok(self.file.append(text)?)
    }

    pub fn commit(mut self) -> Result<Checksum> {
        match self.format {
            Format::Json => self.file.append(b"\n}\n")?,
            Format::Pickle => self.file.append(&[op::STOP])?,
        }
        Ok(self.file.commit()?)
    }
}

/// Refuses an output that would replace its own input: the raw captions may be the only copy.
pub fn must_differ(input: &Path, output: &Path) -> Result<()> {
    if is_same_file(input, output) {
        let message = format!("{}: the output would replace the input; choose another --out", output.display());
        return Err(Error::Usage(message));
    }
    Ok(())
}
