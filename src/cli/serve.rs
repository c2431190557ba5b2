//! `reelpack serve-encoder`, which Python's `Encoder` talks to.
//!
//! Each request is a line of JSON on standard input. Each answer is a line of JSON on standard output, with either
//! an `error`, or the `dtype` and `shape` of the array whose bytes follow. The first answer comes unasked, once the
//! model is loaded.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use reelpack::dataset::IoContext;
use reelpack::dataset::npy::{Dtype, RowType};
use reelpack::encoder::{Encoder, Rows};
use reelpack::{Error, Result, extract};
use serde::Deserialize;
use serde_json::json;

/// Paths are given as their bytes, which need not be text.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    Video(Vec<u8>),
    Frames { file: Vec<u8>, width: u32, height: u32 },
    Texts(Vec<String>),
}

pub fn serve(options: &extract::Options, dictionary: Option<&Path>) -> Result<()> {
    let mut encoder = Encoder::open(options)?;
    send(&json!({"rows_per_second": encoder.rows_per_second()}), &[])?;
    for line in io::stdin().lines() {
        match answer(&mut encoder, &line.or_cannot("read", "standard input".as_ref())?, dictionary) {
            Ok(Rows { row_type, bytes }) => {
                let shape = [bytes.len() / row_type.bytes().max(1) as usize, row_type.shape.iter().product()];
                send(&json!({"dtype": row_type.dtype.descriptor(), "shape": shape}), &bytes)?;
            }
            Err(error @ Error::Stopped { .. }) => return Err(error),
            Err(error) => send(&json!({"error": error.to_string()}), &[])?,
        }
    }
    Ok(())
}

fn answer(encoder: &mut Encoder, request: &str, dictionary: Option<&Path>) -> Result<Rows> {
    let path = |bytes| PathBuf::from(OsString::from_vec(bytes));
    match serde_json::from_str(request).map_err(|error| Error::Usage(format!("the request cannot be read: {error}")))? {
        Request::Video(video) => encoder.video(&path(video)),
        Request::Frames { file, width, height } => encoder.frames(&path(file), width, height),
        Request::Texts(texts) => {
            let rows = encoder.texts(&texts.iter().map(String::as_str).collect::<Vec<_>>(), dictionary)?;
            let row_type = RowType::new(Dtype::F32, &[rows.first().map_or(0, Vec::len)]);
            Ok(Rows { row_type, bytes: bytemuck::cast_slice(&rows.concat()).to_vec() })
        }
    }
}

fn send(header: &serde_json::Value, bytes: &[u8]) -> Result<()> {
    let mut output = io::stdout().lock();
    let sent = writeln!(output, "{header}").and_then(|()| output.write_all(bytes)).and_then(|()| output.flush());
    Ok(sent.or_cannot("write", "standard output".as_ref())?)
}
