//! The options of `surestep compare`.

use clap::Args;
use surestep_sa::Schedule;

use super::values;
use crate::answer::Share;
use crate::compare::Grid;

#[derive(Debug, Args)]
pub struct Design {
    /// Algorithms of `surestep rules`, separated by commas [default: the problem's with --vary, else all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    algorithms: Vec<String>,
    /// Values of lambda, taps, epsilon or a rule's parameter, as eta=1,4,2^4; may be repeated
    #[arg(long, value_name = "NAME=VALUES", value_parser = values::variation)]
    vary: Vec<(String, Vec<f64>)>,
    /// Give each curve of the error at these steps [default: the powers of two around its best step]
    #[arg(long, value_name = "STEP", value_parser = values::schedule, value_delimiter = ',', allow_hyphen_values = true)]
    pub step: Vec<Schedule>,
    /// Tune only share I of N of the combinations, counted from 1, and give it as JSON for `merge`
    #[arg(long, value_name = "I/N", conflicts_with_all = ["html", "csv"])]
    pub shard: Option<Share>,
}

impl Design {
    pub fn grid(&self) -> Grid {
        let grid = Grid::default().algorithms(self.algorithms.iter().map(|name| name.trim()));
        self.vary.iter().fold(grid, |grid, (name, values)| {
            grid.vary(name, values.iter().copied())
        })
    }
}
