//! Fills batches with clips of any videos, for executors that each have a thread of their own.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::process::lock;
use super::protocol::Event;
use crate::media::{Clip, Recipe};
use crate::models::{ClipView, EmbedError, Executor, probe};

/// How long a batch waits for each further clip. If none comes, the device would only stand idle.
const PATIENCE: Duration = Duration::from_millis(25);

/// Where the row of a clip belongs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub ticket: u64,
    pub first: usize,
    pub count: usize,
}

/// A clip, and where its row belongs.
#[derive(Clone, Copy)]
pub struct Placed<C> {
    pub place: Place,
    pub clip: C,
}

impl Placed<Clip> {
    fn view(&self) -> Placed<ClipView<'_>> {
        Placed { place: self.place, clip: view(&self.clip) }
    }
}

pub fn view(clip: &Clip) -> ClipView<'_> {
    ClipView { pixels: &clip.pixels, width: clip.width, height: clip.height }
}

pub struct Queue {
    sender: Sender<Placed<Clip>>,
    /// Locked while a batch fills, so that executors take turns instead of each getting half.
    receiver: Mutex<Receiver<Placed<Clip>>>,
    spare_buffers: Mutex<Vec<Clip>>,
}

impl Queue {
    pub fn new(capacity: usize) -> Self {
        let (sender, receiver) = bounded(capacity);
        Self { sender, receiver: Mutex::new(receiver), spare_buffers: Mutex::default() }
    }

    /// Takes the clip, waiting for room, and leaves a used buffer or an empty one in its place.
    pub fn push(&self, place: Place, clip: &mut Clip) {
        self.sender.send(Placed { place, clip: std::mem::take(clip) }).expect("we hold the receiver");
        *clip = lock(&self.spare_buffers).pop().unwrap_or_default();
    }

    /// Feeds `executor` for as long as the process lives.
    pub fn serve(&self, executor: &mut dyn Executor, report: &impl Fn(Event)) {
        loop {
            let mut batch = self.fill(executor.batch_size());
            // Uncropped frames differ in shape from video to video.
            batch.sort_by_key(|placed| placed.clip.shape());
            for alike in batch.chunk_by(|a, b| a.clip.shape() == b.clip.shape()) {
                let views: Vec<_> = alike.iter().map(Placed::view).collect();
                embed(executor, &views, report);
            }
            lock(&self.spare_buffers).extend(batch.into_iter().map(|placed| placed.clip));
        }
    }

    fn fill(&self, size: usize) -> Vec<Placed<Clip>> {
        let receiver = lock(&self.receiver);
        let further = std::iter::from_fn(|| receiver.recv_timeout(PATIENCE).ok());
        receiver.recv().into_iter().chain(further).take(size).collect()
    }
}

/// Runs one batch of the recipe's shape, and reports all but its rows.
pub fn warm_up(executor: &mut dyn Executor, recipe: &Recipe, report: &impl Fn(Event)) {
    let pixels = probe::pixels(recipe);
    let clip = ClipView { pixels: &pixels, width: recipe.size, height: recipe.size };
    let nowhere = Place { ticket: 0, first: 0, count: 0 };
    embed(executor, &[Placed { place: nowhere, clip }], &|event| {
        if !matches!(event, Event::Rows { .. }) {
            report(event);
        }
    });
}

/// Reports a row for every clip. When the device's memory runs out, it goes on with smaller batches.
pub fn embed(executor: &mut dyn Executor, mut waiting: &[Placed<ClipView>], report: &impl Fn(Event)) {
    while !waiting.is_empty() {
        let (batch, rest) = waiting.split_at(waiting.len().min(executor.batch_size()));
        let clips: Vec<ClipView> = batch.iter().map(|placed| placed.clip).collect();
        let began = Instant::now();
        match executor.embed(&clips) {
            Ok(rows) => {
                let network_seconds = began.elapsed().as_secs_f64() / batch.len() as f64;
                for (placed, values) in batch.iter().zip(rows) {
                    let Place { ticket, first, count } = placed.place;
                    report(Event::Rows { ticket, first, count, values, network_seconds });
                }
                waiting = rest;
            }
            Err(EmbedError::OutOfMemory) if executor.shrink() => {
                let size = executor.batch_size();
                report(Event::Note(format!("out of memory on the device; going on with batches of {size}")));
            }
            Err(error) => return report(Event::Fatal(error.to_string())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A device with room for `room` clips, whose row is the clip's first byte.
    struct SmallDevice {
        room: usize,
        batch_size: usize,
    }

    impl Executor for SmallDevice {
        fn embed(&mut self, clips: &[ClipView]) -> Result<Vec<Vec<f32>>, EmbedError> {
            if self.batch_size > self.room {
                return Err(EmbedError::OutOfMemory);
            }
            Ok(clips.iter().map(|clip| vec![clip.pixels[0].into()]).collect())
        }

        fn batch_size(&self) -> usize {
            self.batch_size
        }

        fn shrink(&mut self) -> bool {
            self.batch_size /= 2;
            self.batch_size > 0
        }
    }

    fn events(room: usize) -> Vec<Event> {
        let bytes = [0, 1, 2, 3, 4, 5, 6];
        let clip = |first: usize| Placed {
            place: Place { ticket: 0, first, count: 1 },
            clip: ClipView { pixels: &bytes[first..], width: 1, height: 1 },
        };
        let clips: Vec<_> = (0..bytes.len()).map(clip).collect();
        let events = Mutex::new(Vec::new());
        embed(&mut SmallDevice { room, batch_size: 8 }, &clips, &|event| events.lock().unwrap().push(event));
        events.into_inner().unwrap()
    }

    #[test]
    fn running_out_of_memory_shrinks_the_batch_and_loses_no_row() {
        let rows = events(3).into_iter().filter_map(|event| match event {
            Event::Rows { first, values, .. } => Some((first, values[0])),
            _ => None,
        });
        assert!(rows.eq((0..7).map(|i| (i, i as f32))));
    }

    #[test]
    fn a_device_with_no_room_for_one_clip_is_a_clear_error() {
        assert!(matches!(events(0).last(), Some(Event::Fatal(message)) if message.contains("out of memory")));
    }
}
