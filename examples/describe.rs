//! Prints a line of JSON for each video: what it is, and how long that takes to find out.
//!
//!     describe VIDEO...

use std::time::Instant;

use serde_json::json;

/// The quickest of so many tries counts.
const TRIES: usize = 5;

fn main() {
    for path in std::env::args().skip(1) {
        let describe = || reelpack::media::describe(path.as_ref());
        let time = |_| {
            let began = Instant::now();
            let _ = describe();
            began.elapsed().as_micros()
        };
        let microseconds = (0..TRIES).map(time).min();
        println!("{}", json!({"path": path, "microseconds": microseconds, "result": describe()}));
    }
}
