//! Times the libtorch executor alone, from bytes in memory to rows in memory, for benches/gpu.py.
//!
//!     lanes MODEL WEIGHTS DEVICE BATCHES
//!
//! It prints what runs and the batch size. Then each lane embeds so many batches in each of several rounds, and it
//! prints the seconds for a clip in each round but the first.

use std::error::Error;
use std::sync::Barrier;
use std::time::Instant;
use std::{env, thread};

use reelpack::models::{Backend, Checkpoint, ClipView, Model, Precision, Setup, probe};

const ROUNDS: usize = 6;

fn main() -> Result<(), Box<dyn Error>> {
    let [model, weights, device, batches] =
        env::args().skip(1).collect::<Vec<_>>().try_into().or(Err("give four arguments"))?;
    // `Model::open` would link all that downloads need.
    let model = Model::all().find(|known| known.name() == model).ok_or("no such model")?;
    let batches: usize = batches.parse()?;
    let setup = Setup {
        model,
        width: model.width(&Checkpoint::open(weights.as_ref())?, false)?,
        weights: weights.into(),
        recipe: model.card().recipe,
        device: device.parse()?,
        backend: Backend::Libtorch,
        precision: Precision::Auto,
        threads: thread::available_parallelism()?.get(),
        batch_size: None,
    };
    let mut loaded = reelpack_torch::load(&setup)?;
    let lanes = loaded.executors.len();
    let batch_size = loaded.executors[0].batch_size();
    println!("{}\n{batch_size}", loaded.engine.description);

    let side = setup.recipe.size;
    let buffers = vec![probe::pixels(&setup.recipe); batch_size];
    let clips: Vec<_> = buffers.iter().map(|pixels| ClipView { pixels, width: side, height: side }).collect();
    let end_of_round = Barrier::new(lanes + 1);
    thread::scope(|scope| {
        for executor in &mut loaded.executors {
            scope.spawn(|| {
                for _ in 0..ROUNDS {
                    for _ in 0..batches {
                        if let Err(error) = executor.embed(&clips) {
                            eprintln!("{error}");
                            std::process::exit(1);
                        }
                    }
                    end_of_round.wait();
                }
            });
        }
        end_of_round.wait();
        for _ in 1..ROUNDS {
            let began = Instant::now();
            end_of_round.wait();
            println!("{}", began.elapsed().as_secs_f64() / (lanes * batches * batch_size) as f64);
        }
    });
    Ok(())
}
