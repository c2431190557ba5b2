//! The best few of very many scores.

use std::cmp::Ordering;

#[derive(Clone, Copy)]
pub struct Hit<'a> {
    pub score: f32,
    pub video: &'a str,
    pub row: usize,
}

/// Keeps the best `top` hits, in twice their room.
pub struct Best<'a> {
    top: usize,
    hits: Vec<Hit<'a>>,
    /// No score below this can be among them.
    floor: f32,
}

impl<'a> Best<'a> {
    pub fn new(top: usize) -> Self {
        Self { top, hits: Vec::new(), floor: f32::NEG_INFINITY }
    }

    /// One that passes over what this one would.
    pub fn for_part(&self, top: usize) -> Self {
        Self { floor: self.floor, ..Self::new(top) }
    }

    pub fn offer(&mut self, hit: Hit<'a>) {
        if hit.score >= self.floor {
            self.hits.push(hit);
            if self.hits.len() >= self.top.saturating_mul(2) {
                self.prune();
                self.floor = self.hits[self.top - 1].score;
            }
        }
    }

    fn prune(&mut self) {
        let by_score = |a: &Hit, b: &Hit| b.score.partial_cmp(&a.score).unwrap_or(Ordering::Equal);
        self.hits.sort_by(|a, b| by_score(a, b).then((a.video, a.row).cmp(&(b.video, b.row))));
        self.hits.truncate(self.top);
    }

    pub fn into_sorted(mut self) -> Vec<Hit<'a>> {
        self.prune();
        self.hits
    }
}
