//! The SDR colour of one HDR pixel.
//!
//! The signal becomes light on a display as BT.2100 says, in units of diffuse white. That goes into BT.709's
//! primaries, has its highlights rolled off, and is coded for a BT.1886 display. Mastering metadata is not used, so a
//! scene gives the same pixels whatever its file says of the brightest one.

use std::sync::LazyLock;

use ffmpeg_next::color::{Primaries, TransferCharacteristic};
use ffmpeg_next::frame::Video as Frame;

/// Diffuse white, by BT.2408.
const WHITE_NITS: f64 = 203.0;
const PQ_PEAK_NITS: f64 = 10_000.0;
/// The reference display of HLG, and the gamma that goes with it.
const HLG_PEAK_NITS: f64 = 1000.0;
const HLG_GAMMA: f64 = 1.2;
const SDR_GAMMA: f64 = 2.4;
/// Light up to this share of diffuse white is left as it is. All above shares the rest of SDR's range.
const KNEE: f32 = 0.8;

const BT2020_LUMA: Rgb = [0.2627, 0.6780, 0.0593];
const BT709_LUMA: Rgb = [0.2126, 0.7152, 0.0722];
const FROM_BT2020: [Rgb; 3] = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]];
const FROM_P3: [Rgb; 3] = [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]];
const FROM_BT709: [Rgb; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

static PQ_LIGHT: LazyLock<Curve> = LazyLock::new(|| Curve::new(pq_light));
static HLG_SCENE_LIGHT: LazyLock<Curve> = LazyLock::new(|| Curve::new(hlg_scene_light));
// These two take the square root of light, which spreads the dark shades over more entries.
static HLG_GAIN: LazyLock<Curve> =
    LazyLock::new(|| Curve::new(|root| HLG_PEAK_NITS / WHITE_NITS * (root * root).powf(HLG_GAMMA - 1.0)));
static SDR_SIGNAL: LazyLock<Curve> = LazyLock::new(|| Curve::new(|root| (root * root).powf(1.0 / SDR_GAMMA)));

type Rgb = [f32; 3];

#[derive(Clone, Copy)]
pub struct ColourTags {
    pub transfer: TransferCharacteristic,
    pub primaries: Primaries,
}

impl ColourTags {
    pub const NONE: Self = Self { transfer: TransferCharacteristic::Unspecified, primaries: Primaries::Unspecified };

    pub fn hdr(self) -> Option<Hdr> {
        let transfer = match self.transfer {
            TransferCharacteristic::SMPTE2084 => Transfer::Pq,
            TransferCharacteristic::ARIB_STD_B67 => Transfer::Hlg,
            _ => return None,
        };
        let to_bt709 = match self.primaries {
            Primaries::BT709 => &FROM_BT709,
            Primaries::SMPTE432 | Primaries::SMPTE431 => &FROM_P3,
            _ => &FROM_BT2020,
        };
        Some(Hdr { transfer, to_bt709 })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Transfer {
    Pq,
    Hlg,
}

/// How an HDR picture's colours are coded.
#[derive(Clone, Copy, PartialEq)]
pub struct Hdr {
    transfer: Transfer,
    to_bt709: &'static [Rgb; 3],
}

impl Hdr {
    /// `None` for SDR. The track's tags count where the picture has none.
    pub fn of(picture: &Frame, track: ColourTags) -> Option<Self> {
        match picture.color_transfer_characteristic() {
            TransferCharacteristic::Unspecified => track.hdr(),
            transfer => ColourTags { transfer, primaries: picture.color_primaries() }.hdr(),
        }
    }

    /// From 10-bit Y, U and V in BT.2020's matrix to 8-bit ones in BT.709's, not yet rounded. Both are of limited range.
    #[inline]
    pub fn to_sdr(self, yuv: [u16; 3]) -> [f32; 3] {
        let light = self.display_light(from_yuv(yuv));
        let light = self.to_bt709.map(|weights| dot(weights, light).max(0.0));
        to_yuv(roll_off(light).map(|light| SDR_SIGNAL.at(light.sqrt())))
    }

    #[inline]
    fn display_light(self, signal: Rgb) -> Rgb {
        match self.transfer {
            Transfer::Pq => signal.map(|signal| PQ_LIGHT.at(signal)),
            Transfer::Hlg => {
                let scene = signal.map(|signal| HLG_SCENE_LIGHT.at(signal));
                let gain = HLG_GAIN.at(dot(BT2020_LUMA, scene).sqrt());
                scene.map(|light| light * gain)
            }
        }
    }
}

/// A function on 0 to 1, as a table.
struct Curve(Vec<f32>);

impl Curve {
    const STEPS: u16 = 1 << 13;

    fn new(function: fn(f64) -> f64) -> Self {
        Self((0..=Self::STEPS).map(|step| function(f64::from(step) / f64::from(Self::STEPS)) as f32).collect())
    }

    #[inline]
    fn at(&self, x: f32) -> f32 {
        self.0[(x.clamp(0.0, 1.0) * f32::from(Self::STEPS) + 0.5) as u32 as usize]
    }
}

#[inline]
fn from_yuv(yuv: [u16; 3]) -> Rgb {
    let [y, u, v] = yuv.map(f32::from);
    let [of_red, of_green, of_blue] = BT2020_LUMA;
    let luma = (y - 64.0) * (1.0 / 876.0);
    let red = luma + (v - 512.0) * ((1.0 - of_red) / 448.0);
    let blue = luma + (u - 512.0) * ((1.0 - of_blue) / 448.0);
    [red, (luma - of_red * red - of_blue * blue) * (1.0 / of_green), blue]
}

#[inline]
fn to_yuv(signal: Rgb) -> [f32; 3] {
    let [red, _, blue] = signal;
    let [of_red, _, of_blue] = BT709_LUMA;
    let luma = dot(BT709_LUMA, signal);
    let u = 128.0 + (blue - luma) * (112.0 / (1.0 - of_blue));
    let v = 128.0 + (red - luma) * (112.0 / (1.0 - of_red));
    [16.0 + 219.0 * luma, u, v]
}

/// BT.2100's table 4, with its names for the constants.
fn pq_light(signal: f64) -> f64 {
    const M1: f64 = 2610.0 / 16384.0;
    const M2: f64 = 2523.0 / 32.0;
    const C1: f64 = 3424.0 / 4096.0;
    const C2: f64 = 2413.0 / 128.0;
    const C3: f64 = 2392.0 / 128.0;
    let root = signal.powf(1.0 / M2);
    ((root - C1).max(0.0) / (C2 - C3 * root)).powf(1.0 / M1) * PQ_PEAK_NITS / WHITE_NITS
}

/// From 0 to 1, by its table 5.
fn hlg_scene_light(signal: f64) -> f64 {
    const A: f64 = 0.178_832_77;
    const B: f64 = 0.284_668_92;
    const C: f64 = 0.559_910_73;
    if signal <= 0.5 { signal * signal / 3.0 } else { (((signal - C) / A).exp() + B) / 12.0 }
}

/// Brings any light below 1 without a kink. One factor for all three keeps the hue.
#[inline]
fn roll_off(light: Rgb) -> Rgb {
    let brightest = light[0].max(light[1]).max(light[2]);
    if brightest <= KNEE {
        return light;
    }
    let excess = (brightest - KNEE) / (1.0 - KNEE);
    let rolled = KNEE + (1.0 - KNEE) * excess / (1.0 + excess);
    let factor = rolled / brightest;
    light.map(|light| light * factor)
}

#[inline]
fn dot(a: Rgb, b: Rgb) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}
