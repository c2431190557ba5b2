//! The few readings of a window that are still in the running.
//!
//! It is a beam search that widens only where the decoder hesitates. A reading goes as soon as it is far less likely
//! than the best, or has come to say the same as a likelier one. So most steps have one or two.

use std::sync::Arc;

/// The most readings, and how far behind the best one may be, in log-probability.
const WIDTH: usize = 4;
pub const MARGIN: f32 = 2.5;
/// Two readings have met again once they share so many tokens.
const AGREEMENT: usize = 4;
/// By so many tokens one may be ahead of the other, as after a comma.
pub const MAX_LEAD: usize = 3;

#[derive(Clone)]
pub struct Token {
    pub id: u32,
    pub log_probability: f32,
    /// Where the decoder looked as it chose it, `[head][position]`.
    pub attention: Arc<[f32]>,
}

#[derive(Clone, Default)]
pub struct Reading {
    pub tokens: Vec<Token>,
}

impl Reading {
    pub fn log_probability(&self) -> f32 {
        total(&self.tokens)
    }

    /// Whether it has lately said what the `other` ends with, and was likelier by then.
    fn outdoes(&self, other: &Self) -> bool {
        let has_met = |ours: &[Token]| {
            let shared = ours.iter().rev().zip(other.tokens.iter().rev()).take_while(|(a, b)| a.id == b.id);
            shared.count() >= AGREEMENT && total(ours) > other.log_probability()
        };
        (0..=MAX_LEAD).any(|lead| has_met(&self.tokens[..self.tokens.len().saturating_sub(lead)]))
    }
}

fn total(tokens: &[Token]) -> f32 {
    tokens.iter().map(|token| token.log_probability).sum()
}

/// A reading, one token longer than the one at the place `parent`.
pub struct Branch {
    pub parent: usize,
    pub reading: Reading,
}

/// The likeliest ways to go on, best first. `choices` has each reading's likely next tokens.
pub fn grow(readings: &[Reading], choices: Vec<Vec<Token>>) -> Vec<Branch> {
    struct Offer {
        parent: usize,
        token: Token,
        total: f32,
    }
    let mut offers = Vec::new();
    for (parent, tokens) in choices.into_iter().enumerate() {
        let so_far = readings[parent].log_probability();
        offers.extend(tokens.into_iter().map(|token| Offer { parent, total: so_far + token.log_probability, token }));
    }
    offers.sort_by(|a, b| b.total.total_cmp(&a.total));
    let least = offers[0].total - MARGIN;
    let branch = |Offer { parent, token, .. }| {
        let tokens = readings[parent].tokens.iter().cloned().chain([token]).collect();
        Branch { parent, reading: Reading { tokens } }
    };
    let mut branches: Vec<Branch> =
        offers.into_iter().take(WIDTH).take_while(|offer| offer.total >= least).map(branch).collect();
    let mut place = 0;
    while let Some(Branch { reading, .. }) = branches.get(place) {
        match branches.iter().enumerate().any(|(other, rival)| other != place && rival.reading.outdoes(reading)) {
            true => drop(branches.remove(place)),
            false => place += 1,
        }
    }
    branches
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token(id: u32, log_probability: f32) -> Token {
        Token { id, log_probability, attention: Arc::default() }
    }

    fn step(readings: &[Reading], choices: Vec<Vec<Token>>) -> Vec<Reading> {
        grow(readings, choices).into_iter().map(|branch| branch.reading).collect()
    }

    #[test]
    fn a_runner_up_can_win_and_readings_that_agree_become_one() {
        let mut readings = step(&[Reading::default()], vec![vec![token(1, -0.5), token(2, -1.0), token(3, -9.0)]]);
        assert_eq!(readings.len(), 2);
        readings = step(&readings, vec![vec![token(10, -2.0)], vec![token(10, -0.1)]]);
        for id in 11..10 + AGREEMENT as u32 {
            assert_eq!(readings.len(), 2);
            readings = step(&readings, vec![vec![token(id, -0.1)]; 2]);
        }
        assert_eq!(readings.iter().map(|reading| reading.tokens[0].id).collect::<Vec<_>>(), [2]);
    }
}
