//! Chooses the one to keep of a group of copies.

use reelpack_dataset::store::Video;
use reelpack_pictures::Measures;

pub struct Rival<'a> {
    place: usize,
    id: &'a str,
    has_text: bool,
    seconds: f64,
    /// Inside any bars.
    pixels: f64,
    picture_share: f64,
    bytes: u64,
}

impl<'a> Rival<'a> {
    pub fn new(place: usize, video: &'a Video, measures: Option<Measures>) -> Self {
        let facts = video.facts.to_map();
        let fact = |name: &str| facts.get(name).and_then(serde_json::Value::as_f64).unwrap_or(0.0);
        let picture_share = measures.map_or(1.0, |measures| measures.picture_share);
        Self {
            place,
            id: &video.id,
            has_text: video.text.is_some(),
            seconds: measures.map_or(fact("duration"), |measures| measures.seconds),
            pixels: fact("width") * fact("height") * picture_share,
            picture_share,
            bytes: video.content.map_or(0, |content| content.bytes),
        }
    }
}

/// Returns the place of the best. Each measure in turn drops those that clearly fall short of the others.
pub fn choose(mut rivals: Vec<Rival>) -> usize {
    let mut keep_within = |share: f64, measure: fn(&Rival) -> f64| {
        let best = rivals.iter().map(measure).fold(0.0, f64::max);
        rivals.retain(|rival| measure(rival) >= share * best);
    };
    keep_within(1.0, |rival| rival.has_text.into());
    keep_within(0.97, |rival| rival.seconds);
    keep_within(0.85, |rival| rival.pixels);
    keep_within(0.93, |rival| rival.picture_share);
    keep_within(1.0, |rival| rival.bytes as f64);
    rivals.iter().min_by_key(|rival| rival.id).expect("the best is never dropped").place
}
