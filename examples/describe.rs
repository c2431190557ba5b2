//! Prints a line of JSON for each video: what it is, or why that cannot be told.
//!
//!     describe VIDEO...

use reelpack::media::describe;

fn main() -> serde_json::Result<()> {
    for path in std::env::args_os().skip(1) {
        let line = match describe(path.as_ref()) {
            Ok(description) => serde_json::to_string(&description)?,
            Err(failure) => serde_json::to_string(&failure)?,
        };
        println!("{line}");
    }
    Ok(())
}
