//! How each end of a bracket is known. `Display` gives a phrase that can follow "by".

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why the steps below a lower end are stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stable {
    /// No step is known to be stable, and the end is 0.
    Nothing,
    /// A checked Lyapunov certificate covers every smaller step.
    Certificate,
    /// Every `‖I − α·Ā‖` is at most 1, as for LMS up to `2/max‖u‖²` and NLMS up to 2.
    NoUpdateLengthens,
    /// In tabular TD(0), the largest error of a value never grows.
    LargestErrorShrinks,
    /// The first crossing was solved for.
    Solved,
    /// It was solved for on grids of the Gaussian state, until it stopped moving.
    Quadrature,
    /// It was solved for with the tiniest features enlarged, until it stopped moving.
    Rescaled,
    /// This one step was solved to be stable. The smaller ones were not checked.
    SingleSolve,
    /// The end lies a margin below a simulated estimate, of a kind whose coverage was measured.
    Simulation,
}

impl Stable {
    /// Whether the steps below the end are proved or solved to be stable, and so may be called safe.
    pub const fn is_proved(self) -> bool {
        !matches!(self, Self::SingleSolve | Self::Simulation)
    }
}

impl fmt::Display for Stable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nothing => "no evidence",
            Self::Certificate => "a checked certificate",
            Self::NoUpdateLengthens => "a proof that no update lengthens the error",
            Self::LargestErrorShrinks => "a proof that the largest error never grows",
            Self::Solved => "an exact solve",
            Self::Quadrature => "quadrature",
            Self::Rescaled => "an exact solve with rescaled features",
            Self::SingleSolve => "an exact solve at that step",
            Self::Simulation => "simulation",
        })
    }
}

/// Why the step at an upper end is unstable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unstable {
    /// The mean matrix is not Hurwitz, so the end is 0.
    MeanMatrix,
    /// A trace can grow without bound and feeds back, so the end is 0.
    RunawayTrace,
    /// An exact solve.
    Solved,
    /// An exact solve on grids of the Gaussian state.
    Quadrature,
    /// Every update overshoots, as in NLMS above 2.
    EveryUpdateLengthens,
    /// The runs that repeat one cycle of the chain grow faster than they become rare.
    Cycle,
    /// So do the runs that stay in a few states, by an exact solve on those alone.
    Part,
    /// So do the runs in which the Gaussian data stay far from their mean.
    RaisedMean,
    /// So do the runs in which the Gaussian data hold a loud tone.
    Tone,
    /// So do the runs in which the Gaussian input is louder and more correlated than it usually is.
    LoudInput,
    /// So do the runs that repeat one symbol, or a short pattern of them.
    RunOfSymbols,
    /// Simulated runs grow, by more than their noise explains.
    Simulation,
}

impl fmt::Display for Unstable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MeanMatrix => "the mean matrix",
            Self::RunawayTrace => "a trace without bound",
            Self::Solved => "an exact solve",
            Self::Quadrature => "quadrature",
            Self::EveryUpdateLengthens => "a proof that every update lengthens the error",
            Self::Cycle => "long repeats of one cycle of states",
            Self::Part => "long stays in a few states",
            Self::RaisedMean => "long bursts of a raised mean",
            Self::Tone => "long bursts of a loud tone",
            Self::LoudInput => "long bursts of loud input",
            Self::RunOfSymbols => "long runs of repeated symbols",
            Self::Simulation => "simulation",
        })
    }
}
