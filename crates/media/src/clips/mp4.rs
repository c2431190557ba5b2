//! Puts a clip's tracks together as an MP4 file in memory.

use std::io::{self, Cursor, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard};

use ffmpeg_next::codec::Id;
use ffmpeg_next::format::context::StreamIo;
use ffmpeg_next::{Dictionary, Error, format};

use super::encoder::{PictureEncoder, encode_sound};
use super::soundtrack::Stereo;

pub fn write(pictures: PictureEncoder, sound: Option<Vec<Stereo>>) -> Result<Vec<u8>, Error> {
    let mut tracks = vec![pictures.finish()?];
    tracks.extend(sound.filter(|sound| !sound.is_empty()).as_deref().map(encode_sound).transpose()?);

    let file = MemoryFile::default();
    let mut output = format::output_to_stream(StreamIo::from_write_seek(file.clone())?, None, Some("mp4"))?;
    for track in &tracks {
        let mut stream = output.add_stream(Id::None)?;
        stream.set_parameters(track.parameters.clone());
        stream.set_time_base(track.tick);
    }
    let mut options = Dictionary::new();
    // A track's length is otherwise rounded to the millisecond.
    options.set("movie_timescale", &tracks[0].tick.denominator().to_string());
    output.write_header_with(options)?;

    let mut packets = Vec::new();
    for (index, track) in tracks.into_iter().enumerate() {
        let tick = output.stream(index).expect("it was added").time_base();
        for mut packet in track.packets {
            packet.set_stream(index);
            packet.rescale_ts(track.tick, tick);
            packets.push((packet.dts().unwrap_or(0) as f64 * f64::from(tick), packet));
        }
    }
    packets.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    packets.iter().try_for_each(|(_, packet)| packet.write(&mut output).map(drop))?;
    output.write_trailer()?;
    drop(output);
    Ok(std::mem::take(file.lock().get_mut()))
}

/// The muxer owns one handle, and we keep another.
#[derive(Clone, Default)]
struct MemoryFile(Arc<Mutex<Cursor<Vec<u8>>>>);

impl MemoryFile {
    fn lock(&self) -> MutexGuard<'_, Cursor<Vec<u8>>> {
        self.0.lock().expect("no holder panics")
    }
}

impl Write for MemoryFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for MemoryFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.lock().seek(position)
    }
}
