//! A caption without times spans its video, and has no end until that video has come.

use reelpack_dataset::store::Video;
use reelpack_dataset::{Kind, Stats};

use crate::captions::record;
use crate::corpus::{Corpus, Spool, Version};
use crate::{Result, stop};

pub fn can_be_closed(video: &Video) -> bool {
    video.rows > 0 && video.text.as_ref().is_some_and(|text| text.has_open_ends)
}

/// Ends such captions with their videos. All texts keep their order.
pub fn close(corpus: &mut Corpus) -> Result<()> {
    if !corpus.videos().iter().any(can_be_closed) {
        return Ok(());
    }
    let offset = |at: &usize| corpus.videos()[*at].text.as_ref().map(|text| text.span.offset);
    let mut places: Vec<usize> = (0..corpus.videos().len()).filter(|at| offset(at).is_some()).collect();
    places.sort_by_key(offset);

    let mut spool = Spool::new(corpus.next_store().0)?;
    for at in places {
        stop::check()?;
        let video = &corpus.videos()[at];
        let mut text = video.text.clone().expect("it has an offset");
        let record = match can_be_closed(video).then(|| corpus.duration(video)).flatten() {
            None => corpus.cues.record(video, Version::Deduplicated)?,
            Some(duration) => {
                let mut cues = corpus.cues.of(video, Version::Deduplicated)?;
                cues.iter_mut().filter(|cue| !cue.is_timed()).for_each(|cue| cue.end = duration);
                text.has_open_ends = false;
                text.stats = Stats::of(&cues);
                if text.kind == Kind::Written {
                    text.before_dedup = text.stats;
                }
                record::encode(&cues, text.kind)
            }
        };
        text.span = spool.append(&record)?;
        corpus.videos_mut()[at].text = Some(text);
    }
    corpus.cues.deduplicated = Some(spool.finish()?);
    Ok(())
}
