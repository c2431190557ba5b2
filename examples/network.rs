//! Times the native executor alone, on every core, for benches/network.py and benches/encoders.py.
//!
//!     network MODEL WEIGHTS CLIPS_FILE auto|exact ROWS_FILE
//!
//! For each line on standard input it embeds the clips, saves their rows and prints the seconds.

use std::error::Error;
use std::sync::Mutex;
use std::time::Instant;
use std::{env, fs, io, thread};

use reelpack::media::Recipe;
use reelpack::models::{Backend, Checkpoint, ClipView, Device, Model, Precision, Setup, native};

fn main() -> Result<(), Box<dyn Error>> {
    let [model, weights, clips, precision, rows_file] =
        env::args().skip(1).collect::<Vec<_>>().try_into().or(Err("give five arguments"))?;
    let model = Model::open(&model)?;
    let weights = model.locate_weights(Some(weights.as_ref()))?;
    let setup = Setup {
        model,
        recipe: model.card().recipe,
        width: model.width(&Checkpoint::open(&weights)?, false)?,
        weights: weights.into(),
        device: Device::Cpu,
        backend: Backend::Native,
        precision: if precision == "exact" { Precision::Exact } else { Precision::Auto },
        threads: thread::available_parallelism()?.get(),
        batch_size: None,
    };
    let (mut loaded, pixels) = (native::load(&setup)?, fs::read(clips)?);
    let Recipe { size, window, .. } = setup.recipe;
    let clip = |pixels| ClipView { pixels, width: size, height: size };
    let clips: Vec<ClipView> = pixels.chunks(window * size * size * 3).map(clip).collect();
    let mut rows = vec![Vec::new(); clips.len()];
    println!("{}", loaded.engine.description);
    for _ in io::stdin().lines() {
        let (began, queue) = (Instant::now(), Mutex::new(clips.iter().zip(&mut rows)));
        let next = || queue.lock().expect("no holder panics").next();
        // The same threads in each round, as in a worker: they keep their buffers.
        rayon::scope(|scope| {
            for executor in &mut loaded.executors {
                scope.spawn(|_| {
                    while let Some((clip, row)) = next() {
                        *row = executor.embed(&[*clip]).expect("the native executor cannot fail").concat();
                    }
                });
            }
        });
        let seconds = began.elapsed().as_secs_f64();
        fs::write(&rows_file, bytemuck::cast_slice(&rows.concat()))?;
        println!("{seconds}");
    }
    Ok(())
}
