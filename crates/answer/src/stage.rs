//! The stages of an analysis, as progress names them.

use std::fmt;

/// One stage of an analysis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's phrase says what it means")]
pub enum Stage {
    Solving,
    Blocks,
    Describing,
    Limits,
    Resampling,
    Search,
    Confirming,
    Schedule,
    Prediction,
    Simulation,
    Curves,
    Constants,
    Comparing,
}

impl fmt::Display for Stage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Solving => "solving for θ*",
            Self::Blocks => "choosing the length of the blocks",
            Self::Describing => "measuring the problem",
            Self::Limits => "finding the limits",
            Self::Resampling => "resampling the data",
            Self::Search => "searching for the best step",
            Self::Confirming => "checking the step on fresh runs",
            Self::Schedule => "searching for the best schedule",
            Self::Prediction => "predicting the error",
            Self::Simulation => "simulating",
            Self::Comparing => "comparing",
            Self::Curves => "preparing the report",
            Self::Constants => "computing the paper's constants",
        })
    }
}
