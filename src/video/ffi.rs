//! The corners of FFmpeg that `ffmpeg-next` does not wrap. All `unsafe` of this module is here.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

use ffmpeg_next::format::context::Input;
use ffmpeg_next::{Rational, Stream, codec, ffi, filter};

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
    pub fn open(stream: &Stream, threads: usize, max_pixels: u64) -> Result<Self, ffmpeg_next::Error> {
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

pub fn version() -> String {
    // SAFETY: FFmpeg returns a static string.
    unsafe { CStr::from_ptr(ffi::av_version_info()) }.to_string_lossy().into_owned()
}

/// In microseconds.
pub fn start_time(input: &Input) -> Option<i64> {
    // SAFETY: reads a field of an open context.
    Some(unsafe { (*input.as_ptr()).start_time }).filter(|&time| time != ffi::AV_NOPTS_VALUE)
}

/// Whether durations were read from the file's header, not estimated.
pub fn states_duration(input: &Input) -> bool {
    // SAFETY: reads a field of an open context.
    unsafe {
        (*input.as_ptr()).duration_estimation_method == ffi::AVDurationEstimationMethod::AVFMT_DURATION_FROM_STREAM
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

pub fn coded_size(stream: &Stream) -> (u64, u64) {
    // SAFETY: a stream has parameters.
    let parameters = unsafe { &*(*stream.as_ptr()).codecpar };
    (parameters.width.max(0) as u64, parameters.height.max(0) as u64)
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

/// Whether the file system, as opposed to the file's content, made a read fail.
pub fn has_read_error(input: &Input) -> bool {
    // SAFETY: a context that was opened on a stream has `pb`.
    let error = unsafe { (*(*input.as_ptr()).pb).error };
    error < 0 && error != ffi::AVERROR_EOF
}

/// swscale's factors, with 16 bits of fraction: V into red, U into blue, U and V out of green.
pub fn colour_matrix(space: ffmpeg_next::color::Space) -> [i32; 4] {
    // SAFETY: for any argument, it returns a static table of four.
    unsafe { ffi::sws_getCoefficients(ffi::AVColorSpace::from(space) as c_int).cast::<[i32; 4]>().read() }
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
