//! Goes through one shuffled epoch of a dataset's training samples, as a Rust trainer would.
//!
//!     epoch clips|windows DATASET
//!     epoch annotated FEATURES MSRVTT_ANNOTATIONS

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use reelpack::dataset::downstream::Set;
use reelpack::dataset::layout::Split;
use reelpack::dataset::sampling::{Annotated, Clip, ClipOptions, Clips, Draw, Order, Windows};
use reelpack::dataset::{Dataset, Result, tokenizer};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let open = |folder: &str| Dataset::open(Path::new(folder), Split::Train, None).map(Arc::new);
    let tokens = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["clips", folder, ..] => {
            let clips = Clips::new(open(folder)?, ClipOptions::default())?;
            epoch_of_clips(clips.dataset().len(), clips.shape(), |draw, clip| {
                clips.fill(draw, clip);
                Ok(())
            })?
        }
        ["annotated", features, annotations] => {
            let (annotations, features) = (Path::new(annotations), Path::new(features));
            let set = Annotated::new(annotations, Set::Msrvtt7k, features, tokenizer::BERT, ClipOptions::default())?;
            epoch_of_clips(set.len(), set.shape(), |draw, clip| set.fill(draw, clip))?
        }
        ["windows", folder, ..] => {
            let windows = Windows::new(open(folder)?, 32, None)?;
            let [mut ids, mut positions] = [(); 2].map(|()| vec![0; windows.window()]);
            draws(windows.len())?.for_each(|draw| windows.fill(draw.item, &mut ids, &mut positions));
            windows.len() * windows.window()
        }
        _ => return Err("give clips or windows and a dataset, or annotated, features and annotations".into()),
    };
    println!("{tokens} tokens");
    Ok(())
}

fn draws(len: usize) -> Result<impl Iterator<Item = Draw>> {
    let order = Order::new(&[len], &[], 0, true)?;
    Ok((0..len as u64).map(move |step| order.draw(step)))
}

/// Returns the tokens in all samples.
fn epoch_of_clips(
    len: usize,
    [rows, width, ids]: [usize; 3],
    fill: impl Fn(Draw, Clip) -> Result<()>,
) -> Result<usize> {
    let (mut vfeats, mut vmasks, mut caps, mut cmasks) =
        (vec![0.0; rows * width], vec![false; rows], vec![0; ids], vec![false; ids]);
    let sample = |draw| {
        fill(draw, Clip { vfeats: &mut vfeats, vmasks: &mut vmasks, caps: &mut caps, cmasks: &mut cmasks })?;
        Ok(cmasks.iter().filter(|&&is_token| is_token).count())
    };
    draws(len)?.map(sample).sum()
}
