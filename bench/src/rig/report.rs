//! One JSON line for each run, and one of their medians.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

pub struct Report {
    label: Value,
    runs: usize,
    figures: BTreeMap<String, Vec<f64>>,
}

impl Report {
    pub fn new(workload: &str, store: Option<&str>, case: impl Serialize) -> Self {
        let label = json!({ "workload": workload, "store": store, "case": case });
        Self { label, runs: 0, figures: BTreeMap::new() }
    }

    pub fn add(&mut self, figures: &[(&str, f64)]) {
        self.runs += 1;
        for &(name, value) in figures {
            self.figures.entry(name.into()).or_default().push(value);
        }
        self.print(self.runs.into(), figures.iter().copied());
    }

    pub fn finish(mut self) {
        if self.runs > 1 {
            let mut figures = std::mem::take(&mut self.figures);
            let medians =
                figures.iter_mut().map(|(name, values)| (&**name, percentile(values, 50)));
            self.print("median".into(), medians);
        }
    }

    fn print<'a>(&self, run: Value, figures: impl Iterator<Item = (&'a str, f64)>) {
        let mut line = self.label.clone();
        line["run"] = run;
        for (name, value) in figures {
            let scale = if value.abs() < 1000.0 { 100.0 } else { 1.0 };
            line[name] = ((value * scale).round() / scale).into();
        }
        println!("{line}");
    }
}

/// By nearest rank. Of nothing it is not a number, which prints as `null`.
pub fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    let rank = (values.len() * percent).div_ceil(100);
    rank.checked_sub(1).map_or(f64::NAN, |index| values[index])
}

#[cfg(test)]
mod tests {
    use super::percentile;

    #[test]
    fn a_percentile_is_the_value_of_nearest_rank() {
        let mut values: Vec<_> = (1..=200).rev().map(f64::from).collect();
        assert_eq!([50, 99, 100].map(|p| percentile(&mut values, p)), [100.0, 198.0, 200.0]);
        assert_eq!(percentile(&mut [3.0, 1.0, 2.0], 50), 2.0);
        assert!(percentile(&mut [], 99).is_nan());
    }
}
