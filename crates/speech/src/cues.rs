//! Cuts a video's words into cues: sentences, or parts of the long ones.

use crate::words::Spoken;

/// In seconds: a pause that ends a cue wherever it comes, and the longest cue.
pub const LONG_PAUSE: f64 = 1.5;
const LONGEST: f64 = 12.0;
/// Their full stop ends no sentence.
const ABBREVIATIONS: [&str; 10] = ["Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Sr", "Sra", "vs", "Nr"];

pub fn ends_sentence(word: &str) -> bool {
    let word = word.trim().trim_end_matches(['"', '\'', '”', '’', '»', ')', '」', ' ']);
    match word.strip_suffix('.') {
        Some(stem) => {
            let last_part = stem.rsplit('.').next().unwrap_or(stem);
            let is_initial = last_part.len() == 1 && stem != "I" && last_part.starts_with(char::is_alphabetic);
            !is_initial && !ABBREVIATIONS.contains(&stem)
        }
        None => word.ends_with(['?', '!', '…', '。', '？', '！', '؟', '।', '۔']),
    }
}

pub fn cut(words: &[Spoken]) -> Vec<&[Spoken]> {
    let mut cues = Vec::new();
    for sentence in words.chunk_by(|word, next| !ends_sentence(&word.text) && next.start - word.end < LONG_PAUSE) {
        add_parts(sentence, &mut cues);
    }
    cues
}

/// A long sentence is halved at a comma or a pause, the nearer its middle the better.
fn add_parts<'a>(words: &'a [Spoken], cues: &mut Vec<&'a [Spoken]>) {
    if words.len() < 2 || words[words.len() - 1].end - words[0].start <= LONGEST {
        return cues.push(words);
    }
    let merit = |at: usize| {
        let has_comma = words[at - 1].text.ends_with([',', ';', ':', '，', '、', '،']);
        let off_centre = (at as f64 / words.len() as f64 - 0.5).abs();
        words[at].start - words[at - 1].end + 0.5 * f64::from(has_comma) - 8.0 * off_centre.powi(2)
    };
    let best = (1..words.len()).max_by(|&a, &b| merit(a).total_cmp(&merit(b))).expect("there are two words");
    add_parts(&words[..best], cues);
    add_parts(&words[best..], cues);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Half a second for each word.
    fn cues_of(text: &str) -> Vec<String> {
        let spoken = |(word, at): (&str, u32)| {
            let start = f64::from(at) / 2.0;
            Spoken {
                text: format!(" {word}"),
                ids: Vec::new(),
                log_probabilities: Vec::new(),
                frames: 0..0,
                start,
                end: start + 0.5,
                no_speech: 0.0,
            }
        };
        let words: Vec<Spoken> = text.split(' ').zip(0..).filter(|(word, _)| !word.is_empty()).map(spoken).collect();
        cut(&words).into_iter().map(|cue| cue.iter().map(|word| &*word.text).collect()).collect()
    }

    #[test]
    fn cues_end_with_sentences_and_long_pauses() {
        let cues = cues_of("Mr. J. Hale came at 9 a.m. today. Why? So    am I. Good");
        assert_eq!(cues, [" Mr. J. Hale came at 9 a.m. today.", " Why?", " So", " am I.", " Good"]);
    }

    #[test]
    fn a_long_sentence_is_cut_at_its_comma() {
        let cues = cues_of(&format!("{}so, {}end.", "and ".repeat(10), "then ".repeat(18)));
        assert!(cues.len() == 2 && cues[0].ends_with("so,"), "{cues:?}");
    }
}
