//! Has HDR videos extracted again whose rows were made without tone mapping: by the first release, or by MMPT.
//!
//! Each video with such rows is looked at once, and its record then says what was found.

use super::decide::{Action, Decision, Occasion};
use crate::Result;
use crate::progress::{counted, note};
use crate::worker::hdr::{self, Question};

pub fn redo(decisions: &mut [Decision], threads: usize) -> Result<()> {
    let in_doubt = decisions.iter().enumerate().filter(|(_, decision)| may_be_washed_out(&decision.action));
    let questions: Vec<Question> =
        in_doubt.map(|(number, decision)| Question { number, path: decision.video.path().into() }).collect();
    let answers = hdr::find(&questions, threads)?;
    for (&number, &is_hdr) in &answers {
        let decision = &mut decisions[number];
        decision.hdr = Some(is_hdr);
        match decision.action {
            Action::Rename(earlier) if is_hdr => decision.action = Action::Extract(Occasion::Renamed(earlier)),
            _ if is_hdr => decision.action = Action::Extract(Occasion::Plain),
            Action::Keep(made) => decision.action = Action::Confirm(made),
            _ => {}
        }
    }
    if let count @ 1.. = answers.values().filter(|is_hdr| **is_hdr).count() {
        note(format_args!("Extracting {} again, now with tone mapping", counted(count, "HDR video")));
    }
    Ok(())
}

fn may_be_washed_out(action: &Action) -> bool {
    match action {
        Action::Keep(made) | Action::Confirm(made) | Action::Rename(made) => made.hdr.is_none(),
        Action::Adopt { .. } => true,
        _ => false,
    }
}
