//! The threshold of each rule, as users give it and as a dataset records it.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::rule::Rule;

const OFF: &str = "off";
const NO_THRESHOLD: &str = "expected a number or off";

/// Parsed from `RULE=NUMBER` or `RULE=off`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub rule: Rule,
    /// `None` if the rule is off.
    pub threshold: Option<f64>,
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase();
        let (name, value) = text.split_once('=').ok_or("expected RULE=NUMBER or RULE=off")?;
        let rule = name.trim().replace('-', "_").parse()?;
        let threshold = match value.trim() {
            OFF | "false" => None,
            number => Some(number.parse().ok().filter(|number: &f64| number.is_finite()).ok_or(NO_THRESHOLD)?),
        };
        Ok(Self { rule, threshold })
    }
}

/// A limit for every rule, so that a record of them does not depend on the defaults of its day.
/// [`Extend`] changes them. They are saved as an object from each rule's name to its number, or to `"off"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Map<String, Value>", try_from = "Map<String, Value>")]
pub struct Limits(Vec<Limit>);

impl Limits {
    /// `None` if the rule is off.
    pub fn threshold(&self, rule: Rule) -> Option<f64> {
        self.0.iter().find(|limit| limit.rule == rule)?.threshold
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self(Rule::DEFAULTS.map(|(rule, threshold)| Limit { rule, threshold: Some(threshold) }).into())
    }
}

impl Extend<Limit> for Limits {
    fn extend<I: IntoIterator<Item = Limit>>(&mut self, changes: I) {
        for change in changes {
            if let Some(limit) = self.0.iter_mut().find(|limit| limit.rule == change.rule) {
                *limit = change;
            }
        }
    }
}

impl From<Limits> for Map<String, Value> {
    fn from(limits: Limits) -> Self {
        let entry = |Limit { rule, threshold }| (rule.to_string(), threshold.map_or(OFF.into(), Value::from));
        limits.0.into_iter().map(entry).collect()
    }
}

impl TryFrom<Map<String, Value>> for Limits {
    type Error = String;

    fn try_from(saved: Map<String, Value>) -> Result<Self, String> {
        // A rule that is newer than the record was never asked for.
        let mut limits = Self(Rule::all().map(|rule| Limit { rule, threshold: None }).collect());
        for (name, value) in saved {
            let threshold = if value == OFF { None } else { Some(value.as_f64().ok_or(NO_THRESHOLD)?) };
            limits.extend([Limit { rule: name.parse()?, threshold }]);
        }
        Ok(limits)
    }
}
