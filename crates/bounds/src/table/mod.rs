//! Every constant, with its symbol, its equation and what it is for.

mod rows;

use std::fmt;

use serde::Serialize;
use surestep_markov::LogNumber;

use crate::StepLimit;

/// The value of a [`Constant`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    /// A number whose logarithm fits in an `f64`.
    Number(LogNumber),
    /// A step limit, whose logarithm may not.
    Step(StepLimit),
    /// A positive number of which even the logarithm overflows.
    Beyond {
        /// Which way it overflows, in words.
        text: &'static str,
    },
}

impl From<LogNumber> for Value {
    fn from(number: LogNumber) -> Self {
        if number.is_finite() {
            Self::Number(number)
        } else {
            Self::Beyond {
                text: "above 10^(1e307)",
            }
        }
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        LogNumber::new(number).into()
    }
}

impl From<StepLimit> for Value {
    fn from(limit: StepLimit) -> Self {
        Self::Step(limit)
    }
}

impl Value {
    /// For a number that cannot be 0.
    fn positive(number: LogNumber) -> Self {
        if number == LogNumber::ZERO {
            Self::Beyond {
                text: "below 10^(-1e307)",
            }
        } else {
            number.into()
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Step(limit) => limit.fmt(formatter),
            Self::Beyond { text } => formatter.write_str(text),
        }
    }
}

/// One row of a [`Table`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Constant {
    /// An ASCII name, unique in its table, for programs to look up.
    pub name: String,
    /// The result of the paper that it belongs to.
    pub group: &'static str,
    /// The paper's symbol.
    pub symbol: String,
    /// Where the paper defines it.
    pub equation: &'static str,
    /// What it is, in a few words.
    pub meaning: &'static str,
    /// Its value.
    pub value: Value,
}

/// Constants in the order in which they follow from each other. It prints as aligned text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Table {
    rows: Vec<Constant>,
    #[serde(skip)]
    group: &'static str,
}

impl Table {
    /// The rows.
    pub fn rows(&self) -> &[Constant] {
        &self.rows
    }

    /// The value of the row with this [`name`](Constant::name).
    pub fn get(&self, name: &str) -> Option<Value> {
        self.rows
            .iter()
            .find(|row| row.name == name)
            .map(|row| row.value)
    }

    fn start(&mut self, group: &'static str) {
        self.group = group;
    }

    fn push(
        &mut self,
        name: &str,
        symbol: &str,
        equation: &'static str,
        meaning: &'static str,
        value: impl Into<Value>,
    ) {
        self.rows.push(Constant {
            name: name.to_owned(),
            group: self.group,
            symbol: symbol.to_owned(),
            equation,
            meaning,
            value: value.into(),
        });
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = formatter.precision().unwrap_or(3);
        let cells = |row: &Constant| {
            let value = format!("{:.digits$}", row.value);
            [row.group, &row.symbol, &value, row.equation, row.meaning].map(str::to_owned)
        };
        write_groups(formatter, &self.rows.iter().map(cells).collect::<Vec<_>>())
    }
}

/// Writes rows of `[group, symbol, value, equation, meaning]` as a [`Table`] prints: a heading for
/// each group, and aligned columns under it.
pub fn write_groups(out: &mut dyn fmt::Write, rows: &[[String; 5]]) -> fmt::Result {
    let values = rows
        .iter()
        .map(|[_, _, value, ..]| value.len())
        .max()
        .unwrap_or(0);
    for group in rows.chunk_by(|a, b| a[0] == b[0]) {
        writeln!(out, "\n{}", group[0][0])?;
        for [_, symbol, value, equation, meaning] in group {
            // A bar or a tilde over a letter is a character that takes no room.
            let width = 11 + symbol.matches(['\u{303}', '\u{304}']).count();
            writeln!(
                out,
                "  {symbol:width$} {value:values$}  {equation:8} {meaning}"
            )?;
        }
    }
    Ok(())
}
