//! Brings one unbroken run of sound to our sample rate, and knows the time of each sample.

use ffmpeg_next::format::Sample;
use ffmpeg_next::format::sample::Type;
use ffmpeg_next::frame::Audio as Frame;
use ffmpeg_next::{ChannelLayout, Error, filter};

use super::{Form, Sound};
use crate::graph;

/// Seconds by which a timestamp may differ from the count of samples. Containers round, and recorders drift.
const MAX_DRIFT: f64 = 0.08;

pub struct Resampler {
    graph: filter::Graph,
    form: Form,
    rate: u32,
    start: f64,
    /// Samples so far, at either rate.
    taken: u64,
    given: u64,
}

impl Resampler {
    /// For sound at this `rate` from `start` seconds on.
    pub fn new(rate: u32, start: f64, form: Form) -> Result<Self, Error> {
        let layout = if form == Form::STEREO { "stereo" } else { "mono" };
        let source = format!("sample_rate={rate}:sample_fmt=flt:channel_layout={layout}:time_base=1/{rate}");
        let graph = graph::chain(["abuffer", "abuffersink"], &source, &format!("aresample={}:osf=flt", form.rate))?;
        Ok(Self { graph, form, rate, start, taken: 0, given: 0 })
    }

    /// Of what it has taken, in seconds.
    pub fn end(&self) -> f64 {
        self.start + self.taken as f64 / f64::from(self.rate)
    }

    pub fn goes_on_with(&self, rate: u32, start: f64) -> bool {
        rate == self.rate && (start - self.end()).abs() <= MAX_DRIFT
    }

    /// The filter holds back about a millisecond.
    pub fn run(&mut self, samples: &[f32]) -> Result<Sound, Error> {
        let Form { rate, channels } = self.form;
        let layout = if self.form == Form::STEREO { ChannelLayout::STEREO } else { ChannelLayout::MONO };
        let mut frame = Frame::new(Sample::F32(Type::Packed), samples.len() / channels, layout);
        frame.set_rate(self.rate);
        frame.set_pts(Some(self.taken as i64));
        frame.data_mut(0)[..size_of_val(samples)].copy_from_slice(bytemuck::cast_slice(samples));
        self.graph.get("in").expect("built with a source").source().add(&frame)?;
        self.taken += (samples.len() / channels) as u64;

        let mut sound = Sound { start: self.start + self.given as f64 / f64::from(rate), samples: Vec::new() };
        let mut sink = self.graph.get("out").expect("built with a sink");
        loop {
            let mut resampled = Frame::empty();
            if sink.sink().frame(&mut resampled).is_err() {
                break;
            }
            sound.samples.extend_from_slice(&bytemuck::cast_slice(resampled.data(0))[..resampled.samples() * channels]);
        }
        self.given += (sound.samples.len() / channels) as u64;
        Ok(sound)
    }
}
