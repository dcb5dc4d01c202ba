//! One comparison, its summary and its verdict.

use std::fmt;

use serde_json::{Value, json};

/// What ours may be, beside the baseline.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// At most this many times the baseline, in the median pair.
    Times(f64),
    /// The same, in the geometric mean. For pairs that are different cases, not repeats.
    MeanTimes(f64),
    /// At most this much more, in the row's unit.
    More(f64),
    /// The row only informs.
    None,
    /// It only informs, and has no baseline.
    Alone,
}

pub struct Row {
    pub what: String,
    pub beside: String,
    pub method: String,
    pub unit: &'static str,
    /// Ours and the baseline, each pair measured together. There is at least one.
    pub pairs: Vec<(f64, f64)>,
    pub target: Target,
}

/// The first quartile, the median and the third quartile.
fn quartiles(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarters| values.get(values.len() * quarters / 4).copied().unwrap_or(f64::NAN))
}

impl Row {
    fn medians(&self) -> [f64; 2] {
        [quartiles(self.pairs.iter().map(|pair| pair.0))[1], quartiles(self.pairs.iter().map(|pair| pair.1))[1]]
    }

    /// The figure that the target is about, between the quartiles of the pairs.
    fn comparison(&self) -> [f64; 3] {
        let ratios = self.pairs.iter().map(|(ours, baseline)| ours / baseline);
        match self.target {
            Target::More(_) => quartiles(self.pairs.iter().map(|(ours, baseline)| ours - baseline)),
            Target::Times(_) | Target::None => quartiles(ratios),
            Target::Alone => quartiles(self.pairs.iter().map(|pair| pair.0)),
            Target::MeanTimes(_) => {
                let [low, _, high] = quartiles(ratios.clone());
                [low, (ratios.map(f64::ln).sum::<f64>() / self.pairs.len() as f64).exp(), high]
            }
        }
    }

    fn limit(&self) -> Option<f64> {
        match self.target {
            Target::Times(limit) | Target::MeanTimes(limit) | Target::More(limit) => Some(limit),
            Target::None | Target::Alone => None,
        }
    }

    fn is_met(&self) -> Option<bool> {
        self.limit().map(|limit| self.comparison()[1] <= limit)
    }

    pub fn to_json(&self) -> Value {
        let ([ours, baseline], [low, figure, high]) = (self.medians(), self.comparison());
        let comparison = match self.target {
            Target::More(_) => Some("difference"),
            Target::Alone => None,
            _ => Some("ratio"),
        };
        json!({
            "what": self.what, "beside": self.beside, "method": self.method, "unit": self.unit,
            "ours": ours, "baseline": comparison.and(Some(baseline)), "pairs": self.pairs.len(),
            "comparison": comparison,
            "figure": figure, "quartiles": [low, high], "target": self.limit(), "met": self.is_met(),
        })
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { what, beside, method, unit, .. } = self;
        let ([ours, baseline], [low, figure, high]) = (self.medians(), self.comparison());
        if let Target::Alone = self.target {
            return write!(f, "{what}: {ours:.2} {unit}\n  {method}\n");
        }
        let suffix = if matches!(self.target, Target::More(_)) { format!(" {unit} more") } else { "×".to_owned() };
        write!(f, "{what}: {figure:.2}{suffix} (quartiles {low:.2} to {high:.2}, {} pairs)", self.pairs.len())?;
        if let Some((limit, is_met)) = self.limit().zip(self.is_met()) {
            write!(f, "; target {limit}{suffix}: {}", if is_met { "met" } else { "MISSED" })?;
        }
        write!(f, "\n  {ours:.2} {unit}, beside {baseline:.2} for {beside}\n  {method}\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_target_is_judged_by_its_own_figure() {
        let is_met = |target| {
            let [what, beside, method] = Default::default();
            Row { what, beside, method, unit: "", pairs: vec![(10.0, 10.0), (20.0, 10.0), (320.0, 10.0)], target }
                .is_met()
        };
        let targets = [Target::Times(2.0), Target::MeanTimes(3.9), Target::MeanTimes(4.1), Target::More(9.0)];
        assert_eq!(targets.map(is_met), [true, false, true, false].map(Some));
    }
}
