#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod drift;
pub mod rosenthal;

mod analysis;
mod error;
mod error_bound;
mod premises;
mod remainder_bound;
mod stability;
mod step_limit;
mod table;

pub use analysis::{Analysis, Assumption, AssumptionName, Options};
pub use error::Error;
pub use error_bound::ErrorBound;
pub use premises::{Forcing, MatrixGrowth, Mean, Premises};
pub use remainder_bound::{Proof, RemainderBound, SecondOrder};
pub use stability::Stability;
pub use step_limit::StepLimit;
pub use surestep_markov::{LogNumber, Reading};
pub use table::{Constant, Table, Value, write_groups};
