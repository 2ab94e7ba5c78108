//! The paper's assumptions and constants for a problem.

use std::fmt;

use serde::{Deserialize, Serialize};
use surestep_bounds::{AssumptionName, Value, write_groups};

const WIDTH: usize = 100;

/// The `bounds` part of a result. It prints as the whole text table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bounds {
    /// `corrected` or `printed`.
    pub reading: String,
    /// The moment `p`.
    pub moment: f64,
    /// Whether `α_∞,p` exists and is proved.
    pub proved: bool,
    /// Which term of (88) is the least, counted from 1.
    pub binding_term: Option<usize>,
    /// UE1, A1 to A5, M1 and M2.
    pub assumptions: Vec<Assumption>,
    /// Every constant that has a value.
    pub constants: Vec<Constant>,
    /// What `α_∞,p` means, beside the true limit. Paragraphs are lines.
    pub verdict: String,
}

/// Whether one assumption holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assumption {
    /// The paper's name for it.
    pub name: AssumptionName,
    /// `None` if it does not apply, or could be neither shown nor refuted.
    pub holds: Option<bool>,
    /// Its constants, or the reason that it fails.
    pub detail: String,
}

/// One constant of the paper.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Constant {
    /// A unique ASCII name, for scripts.
    pub name: String,
    /// The result that it belongs to.
    pub group: String,
    /// The paper's symbol.
    pub symbol: String,
    /// Where the paper defines it.
    pub equation: String,
    /// What it is, in a few words.
    pub meaning: String,
    /// The value as people read it.
    pub value: String,
    /// Its natural logarithm, unless the value is 0 or that overflows.
    pub ln: Option<f64>,
    /// `ln ln(1/α)`, for a step limit below 1.
    pub ln_ln: Option<f64>,
}

impl From<&surestep_bounds::Constant> for Constant {
    fn from(row: &surestep_bounds::Constant) -> Self {
        let (ln, ln_ln) = match row.value {
            Value::Number(number) => (Some(number.ln()).filter(|ln| ln.is_finite()), None),
            Value::Step(limit) => (limit.ln(), limit.ln_ln()),
            Value::Beyond { .. } => (None, None),
        };
        Self {
            name: row.name.clone(),
            group: row.group.into(),
            symbol: row.symbol.clone(),
            equation: row.equation.into(),
            meaning: row.meaning.into(),
            value: row.value.to_string(),
            ln,
            ln_ln,
        }
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            formatter,
            "The paper's assumptions, in the {} reading at p = {}",
            self.reading, self.moment
        )?;
        for one in &self.assumptions {
            let status = one
                .holds
                .map_or("-", |holds| if holds { "holds" } else { "fails" });
            let label = format!("  {:4} {status:6} ", one.name);
            let indent = " ".repeat(label.len());
            let layout = textwrap::Options::new(WIDTH)
                .initial_indent(&label)
                .subsequent_indent(&indent);
            writeln!(formatter, "{}", textwrap::fill(&one.detail, layout))?;
        }
        let rows = self.constants.iter().map(|row| {
            [
                &row.group,
                &row.symbol,
                &row.value,
                &row.equation,
                &row.meaning,
            ]
            .map(String::clone)
        });
        write_groups(formatter, &rows.collect::<Vec<_>>())?;
        self.verdict
            .lines()
            .try_for_each(|paragraph| writeln!(formatter, "\n{}", textwrap::fill(paragraph, WIDTH)))
    }
}
