//! The corners of FFmpeg that `ffmpeg-next` does not wrap. All `unsafe` of this crate is here.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

use ffmpeg_next::format::context::{Input, StreamIo};
use ffmpeg_next::{Dictionary, Error, Rational, Stream, codec, ffi, filter};

use crate::machine;
use crate::size::Size;
use crate::tone::ColourTags;

thread_local! {
    static DEMUXER_COMPLAINTS: Cell<u32> = const { Cell::new(0) };
}

/// Silences FFmpeg and counts its errors instead: of most damage it says nothing but a log line.
pub fn count_complaints() {
    // The last argument is a `va_list`, whose type differs between platforms.
    unsafe extern "C" fn log<Arguments>(context: *mut c_void, level: c_int, _: *const c_char, _: Arguments) {
        if level > ffi::AV_LOG_ERROR || context.is_null() {
            return;
        }
        machine::note_error();
        // SAFETY: a log context begins with its class, and only `CountingDecoder` sets `opaque`.
        unsafe {
            let class = *context.cast::<*const ffi::AVClass>();
            if class == ffi::avformat_get_class() {
                DEMUXER_COMPLAINTS.set(DEMUXER_COMPLAINTS.get().saturating_add(1));
            } else if class == ffi::avcodec_get_class()
                && let Some(counter) = (*context.cast::<ffi::AVCodecContext>()).opaque.cast::<AtomicU32>().as_ref()
            {
                counter.fetch_add(1, Ordering::Relaxed);
            }
        }
    }
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        ffmpeg_next::init().expect("FFmpeg starts");
        // SAFETY: the callback is thread-safe and lives as long as the program.
        unsafe { ffi::av_log_set_callback(Some(log)) }
    });
}

/// The errors that demuxers have logged on this thread since the last call.
pub fn take_demuxer_complaints() -> u32 {
    DEMUXER_COMPLAINTS.take()
}

/// An open decoder, and the count of errors that it has logged on any of its threads.
pub struct CountingDecoder {
    // Dropped first, which ends the threads that use the counter.
    pub codec: codec::decoder::Video,
    complaints: Box<AtomicU32>,
}

impl CountingDecoder {
    pub fn open(stream: &Stream, threads: usize, max_pixels: u64) -> Result<Self, Error> {
        let complaints = Box::new(AtomicU32::new(0));
        let mut context = codec::Context::from_parameters(stream.parameters())?;
        // SAFETY: the context is ours and not yet open, and the counter outlives it.
        unsafe {
            let context = &mut *context.as_mut_ptr();
            context.opaque = complaints.as_ptr().cast();
            context.thread_count = threads as c_int;
            context.max_pixels = max_pixels as i64;
            context.pkt_timebase = stream.time_base().into();
        }
        Ok(Self { codec: context.decoder().video()?, complaints })
    }

    pub fn complaints(&self) -> u32 {
        self.complaints.load(Ordering::Relaxed)
    }
}

pub fn ffmpeg_version() -> String {
    // SAFETY: FFmpeg returns a static string.
    unsafe { CStr::from_ptr(ffi::av_version_info()) }.to_string_lossy().into_owned()
}

/// Opens a file without [`probe`], which `ffmpeg-next` always adds.
pub fn read_header(mut io: StreamIo, name: Option<&str>, options: Dictionary) -> Result<Input, Error> {
    let name = CString::new(name.unwrap_or_default()).map_err(|_| Error::InvalidData)?;
    // SAFETY: a context that fails to open is freed by FFmpeg, which leaves custom I/O alone. One that opens goes
    // to `Input` together with the I/O that it points to. The options go back to an owner either way.
    unsafe {
        let mut context = ffi::avformat_alloc_context();
        if context.is_null() {
            return Err(Error::Other { errno: ffmpeg_next::error::ENOMEM });
        }
        (*context).pb = io.as_mut_ptr();
        (*context).flags |= ffi::AVFMT_FLAG_CUSTOM_IO;
        let mut options = options.disown();
        let status = ffi::avformat_open_input(&mut context, name.as_ptr(), ptr::null_mut(), &mut options);
        drop(Dictionary::own(options));
        match status {
            0 => Ok(Input::wrap_with_custom_io(context, io)),
            error => Err(Error::from(error)),
        }
    }
}

/// Learns what the header leaves out, by decoding the first packets.
///
/// FFmpeg then takes the codec's word on colours even if it has none, so a header's word that a track is HDR is put
/// back.
pub fn probe(input: &mut Input) -> Result<(), Error> {
    let in_header: Vec<ColourTags> = input.streams().map(|stream| colour_tags(&stream)).collect();
    // SAFETY: the context is open, and we hold it exclusively.
    let status = unsafe { ffi::avformat_find_stream_info(input.as_mut_ptr(), ptr::null_mut()) };
    if status < 0 {
        return Err(Error::from(status));
    }
    for (mut stream, tags) in input.streams_mut().zip(in_header).filter(|(_, tags)| tags.hdr().is_some()) {
        // SAFETY: a stream has parameters.
        let parameters = unsafe { &mut *(*stream.as_mut_ptr()).codecpar };
        parameters.color_trc = tags.transfer.into();
        parameters.color_primaries = tags.primaries.into();
    }
    Ok(())
}

/// In microseconds.
pub fn start_time(input: &Input) -> Option<i64> {
    // SAFETY: reads a field of an open context.
    Some(unsafe { (*input.as_ptr()).start_time }).filter(|&time| time != ffi::AV_NOPTS_VALUE)
}

/// How FFmpeg came by the lengths of a file that it has probed.
#[derive(PartialEq)]
pub enum LengthSource {
    Header,
    /// From the first and the last packets.
    Timestamps,
    /// A guess from the file's size.
    BitRate,
}

pub fn length_source(input: &Input) -> LengthSource {
    // SAFETY: reads a field of an open context.
    match unsafe { (*input.as_ptr()).duration_estimation_method } {
        ffi::AVDurationEstimationMethod::AVFMT_DURATION_FROM_STREAM => LengthSource::Header,
        ffi::AVDurationEstimationMethod::AVFMT_DURATION_FROM_PTS => LengthSource::Timestamps,
        _ => LengthSource::BitRate,
    }
}

/// Whether timestamps may jump, as in a recorded broadcast.
pub fn allows_jumps(input: &Input) -> bool {
    // SAFETY: an open context has a format.
    unsafe { (*(*input.as_ptr()).iformat).flags & ffi::AVFMT_TS_DISCONT != 0 }
}

/// Lets the demuxer skip every other track.
pub fn keep_only(input: &mut Input, track: usize) {
    for mut stream in input.streams_mut().filter(|stream| stream.index() != track) {
        // SAFETY: sets a public field of a stream that we hold exclusively.
        unsafe { (*stream.as_mut_ptr()).discard = ffi::AVDiscard::AVDISCARD_ALL }
    }
}

/// The bytes of each channel of a decoded frame, or of all in turn. `ffmpeg-next` reaches only eight.
pub fn sound_planes(frame: &ffmpeg_next::frame::Audio) -> impl Iterator<Item = &[u8]> {
    let channels = usize::from(frame.channels());
    let planes = if frame.is_planar() { channels } else { 1 };
    let len = frame.samples() * frame.format().bytes() * channels / planes;
    // SAFETY: a decoded frame has that many planes of that many bytes, for as long as it lives.
    (0..planes)
        .map(move |plane| unsafe { std::slice::from_raw_parts(*(*frame.as_ptr()).extended_data.add(plane), len) })
}

/// It is 0 by 0 if it is not known.
pub fn coded_size(stream: &Stream) -> Size {
    // SAFETY: a stream has parameters.
    let parameters = unsafe { &*(*stream.as_ptr()).codecpar };
    Size { width: parameters.width.max(0) as usize, height: parameters.height.max(0) as usize }
}

/// The pixel aspect that the container states, which overrides the codec's.
pub fn pixel_aspect(stream: &Stream) -> Rational {
    // SAFETY: reads a field of a live stream.
    unsafe { (*stream.as_ptr()).sample_aspect_ratio.into() }
}

/// Keeps a graph on the calling thread. Call it before adding filters.
pub fn use_one_thread(graph: &mut filter::Graph) {
    // SAFETY: sets a public field of a graph that we hold exclusively.
    unsafe { (*graph.as_mut_ptr()).nb_threads = 1 }
}

pub fn colour_tags(stream: &Stream) -> ColourTags {
    // SAFETY: a stream has parameters.
    let parameters = unsafe { &*(*stream.as_ptr()).codecpar };
    ColourTags { transfer: parameters.color_trc.into(), primaries: parameters.color_primaries.into() }
}

/// What each chroma sample is multiplied by on its way into each colour.
#[derive(Clone, Copy)]
pub struct ChromaFactors {
    pub v_to_red: i32,
    pub u_to_blue: i32,
    pub u_to_green: i32,
    pub v_to_green: i32,
}

impl ChromaFactors {
    /// swscale's, with 16 bits of fraction.
    pub fn of(space: ffmpeg_next::color::Space) -> Self {
        // SAFETY: for any argument, it returns a static table of four.
        let [v_to_red, u_to_blue, u_from_green, v_from_green] =
            unsafe { ffi::sws_getCoefficients(ffi::AVColorSpace::from(space) as c_int).cast::<[i32; 4]>().read() };
        Self { v_to_red, u_to_blue, u_to_green: -u_from_green, v_to_green: -v_from_green }
    }

    pub fn map(self, change: impl Fn(i32) -> i32) -> Self {
        Self {
            v_to_red: change(self.v_to_red),
            u_to_blue: change(self.u_to_blue),
            u_to_green: change(self.u_to_green),
            v_to_green: change(self.v_to_green),
        }
    }
}

/// The bits of a sample, if the format has Y, U and V in planes of their own, in low bits and with the low byte first.
pub fn planar_yuv_bits(format: ffmpeg_next::format::Pixel) -> Option<u32> {
    // SAFETY: FFmpeg returns a static description, or null.
    let description = unsafe { ffi::av_pix_fmt_desc_get(format.into()).as_ref() }?;
    let unusual = ffi::AV_PIX_FMT_FLAG_RGB | ffi::AV_PIX_FMT_FLAG_BE | ffi::AV_PIX_FMT_FLAG_FLOAT;
    let is_plain = |(component, plane): (&ffi::AVComponentDescriptor, c_int)| {
        component.plane == plane && component.shift == 0 && (8..=16).contains(&component.depth)
    };
    let fits = description.flags & unusual as u64 == 0 && description.comp.iter().zip(0..3).all(is_plain);
    fits.then_some(description.comp[0].depth as u32)
}

/// Whether the stream is known to hold whole frames, never single fields.
pub fn is_progressive(stream: &Stream) -> bool {
    // SAFETY: a stream has parameters.
    unsafe { (*(*stream.as_ptr()).codecpar).field_order == ffi::AVFieldOrder::AV_FIELD_PROGRESSIVE }
}

/// The packet's timestamp, unless an edit list hides its picture.
pub fn shown_at(packet: &ffmpeg_next::Packet) -> Option<i64> {
    // SAFETY: reads a field of a live packet.
    let flags = unsafe { (*codec::packet::Ref::as_ptr(packet)).flags };
    packet.pts().filter(|_| flags & ffi::AV_PKT_FLAG_DISCARD == 0)
}
