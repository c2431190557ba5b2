//! Fetches weights and tokenizers into the user's cache. A file gets its name only once it is whole and checked.
//!
//! `hub` knows the Hugging Face Hub, `http` makes one request, `retry` decides on the next, and `partial` keeps what
//! has arrived for whoever goes on.

mod http;
mod hub;
mod partial;
mod retry;

use std::path::Path;

pub use hub::{hub_file, hub_tokenizer};

use crate::Result;
use crate::progress::Progress;
use http::{Request, Response};
use partial::Partial;
use retry::{Setback, Tries};

/// Refuses a download that is not what was asked for: servers answer a dead link with a web page as often as with
/// an error.
pub type Check<'a> = &'a dyn Fn(&Path) -> Result<()>;

/// Saves `url` as `path`, unless that exists.
pub fn fetch(url: &str, path: &Path, check: Check) -> Result<()> {
    save(&Request::get(url), path, check)
}

fn save(request: &Request, path: &Path, check: Check) -> Result<()> {
    let mut tries = Tries::new(request.url());
    while let Some(mut partial) = Partial::take_turn(path)? {
        let received = receive(request, &mut partial);
        tries.note_progress(partial.len());
        if let Err(setback) = received.and_then(|()| finish(partial, check))
            && !path.exists()
        {
            tries.wait_after(setback)?;
        }
    }
    Ok(())
}

/// Asks for what `partial` lacks, and writes it there.
fn receive(request: &Request, partial: &mut Partial) -> Result<(), Setback> {
    // Servers refuse a range that is empty, so the last byte is asked for again.
    let response = request.clone().starting_at(partial.len().saturating_sub(1)).send()?;
    let Response { start, total_bytes, .. } = response;
    partial.make_ready_for(response.version(), start)?;

    let progress = Progress::bytes("download", total_bytes.unwrap_or(0).saturating_sub(start));
    let mut offset = start;
    while let Some(piece) = response.next_piece()? {
        partial.write_at(offset, &piece)?;
        offset += piece.len() as u64;
        progress.advance(piece.len() as u64);
    }
    match total_bytes {
        Some(total) if offset < total => {
            Err(Setback::passing(format_args!("it ended after {offset} of {total} bytes")))
        }
        _ => Ok(()),
    }
}

fn finish(partial: Partial, check: Check) -> Result<(), Setback> {
    match check(partial.sync()?) {
        Ok(()) => partial.commit(),
        Err(error) => {
            partial.discard()?;
            Err(Setback::Lasting(format!("the server sent something else: it {}", error.without_path())))
        }
    }
}
