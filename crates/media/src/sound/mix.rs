//! From any channels in any sample format to one channel of floats.
//!
//! FFmpeg's own mixer refuses layouts that it does not know, and cancels a voice whose two channels are opposed.

use ffmpeg_next::format::Sample;
use ffmpeg_next::frame::Audio as Frame;

use crate::ffi;

/// How much of what it knows of two channels the mixer keeps from one frame to the next.
const MEMORY: f32 = 0.98;

#[derive(Default)]
pub struct Mixer {
    /// The recent energy of the sum of a stereo pair, and of its difference.
    of_sum: f32,
    of_difference: f32,
}

impl Mixer {
    /// `None` for a frame that holds nothing usable.
    pub fn mix(&mut self, frame: &Frame) -> Option<Vec<f32>> {
        let channels = usize::from(frame.channels());
        let len = frame.samples();
        if channels == 0 || len == 0 || frame.rate() == 0 {
            return None;
        }
        let mut values = Vec::with_capacity(channels * len);
        for plane in ffi::sound_planes(frame) {
            append(frame.format(), plane, &mut values)?;
        }
        let (channel_stride, stride) = if frame.is_planar() { (len, 1) } else { (1, channels) };
        let channel = |number: usize| values[number * channel_stride..].iter().step_by(stride).take(len);

        let is_opposed = channels == 2 && self.is_opposed(channel(0).zip(channel(1)));
        let mut mono = vec![0.0; len];
        for number in 0..channels {
            // Speech is often in only one of many channels, which a mean would make faint.
            let gain = if is_opposed && number == 1 { -0.5 } else { 1.0 / channels.min(2) as f32 };
            mono.iter_mut().zip(channel(number)).for_each(|(sum, value)| *sum += gain * value);
        }
        Some(mono)
    }

    /// Left and right in turn. Of any other number of channels, both have the mix.
    pub fn stereo(&mut self, frame: &Frame) -> Option<Vec<f32>> {
        let len = frame.samples();
        if frame.channels() != 2 || len == 0 || frame.rate() == 0 {
            return Some(self.mix(frame)?.into_iter().flat_map(|value| [value.clamp(-1.0, 1.0); 2]).collect());
        }
        let mut values = Vec::with_capacity(2 * len);
        ffi::sound_planes(frame).try_for_each(|plane| append(frame.format(), plane, &mut values))?;
        Some(if frame.is_planar() { (0..len).flat_map(|at| [values[at], values[len + at]]).collect() } else { values })
    }

    /// Whether a microphone was wired the wrong way round.
    fn is_opposed<'a>(&mut self, pairs: impl Iterator<Item = (&'a f32, &'a f32)>) -> bool {
        self.of_sum *= MEMORY;
        self.of_difference *= MEMORY;
        for (left, right) in pairs {
            self.of_sum += (left + right).powi(2);
            self.of_difference += (left - right).powi(2);
        }
        self.of_difference > 4.0 * self.of_sum
    }
}

fn append(format: Sample, bytes: &[u8], values: &mut Vec<f32>) -> Option<()> {
    fn each<const N: usize>(bytes: &[u8], values: &mut Vec<f32>, to_float: impl Fn([u8; N]) -> f32) {
        // Floats may hold anything at all.
        let tamed = |value: f32| if value.is_nan() { 0.0 } else { value.clamp(-2.0, 2.0) };
        values.extend(bytes.as_chunks().0.iter().map(|&sample| tamed(to_float(sample))));
    }
    match format {
        Sample::None => return None,
        Sample::U8(_) => each(bytes, values, |[sample]| f32::from(sample) / 128.0 - 1.0),
        Sample::I16(_) => each(bytes, values, |sample| f32::from(i16::from_ne_bytes(sample)) / -f32::from(i16::MIN)),
        Sample::I32(_) => each(bytes, values, |sample| i32::from_ne_bytes(sample) as f32 / i32::MAX as f32),
        Sample::I64(_) => each(bytes, values, |sample| i64::from_ne_bytes(sample) as f32 / i64::MAX as f32),
        Sample::F32(_) => each(bytes, values, f32::from_ne_bytes),
        Sample::F64(_) => each(bytes, values, |sample| f64::from_ne_bytes(sample) as f32),
    }
    Some(())
}
