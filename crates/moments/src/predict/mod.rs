//! The exact error of a schedule on a finite chain.
//!
//! ```
//! use surestep_linalg::{Matrix, from_rows};
//! use surestep_markov::FiniteChain;
//! use surestep_moments::predict::{Options, Predictor};
//! use surestep_sa::source::{DenseChain, StartedChain};
//! use surestep_sa::{Lsa, Schedule};
//!
//! // θ += α·(±1 − θ), with independent signs, settles at the variance α/(2 − α).
//! let coin = FiniteChain::from_matrix(from_rows(&[vec![0.5; 2], vec![0.5; 2]])?.as_ref())?;
//! let (matrices, vectors) = (vec![Matrix::identity(1, 1); 2], vec![vec![1.0], vec![-1.0]]);
//! let source = DenseChain::new(StartedChain::new(coin, None)?, matrices, vectors)?;
//! let model = Lsa::finite(source, None)?.edge_model(100)?;
//!
//! let schedule = Schedule::constant(0.4)?;
//! let prediction = Predictor::new(&model)?.errors(&schedule, 1_000_000_000, &Options::default())?;
//! assert!((prediction.last.mse - 0.25).abs() < 1e-6);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The moments of the error and of its running sum, state by state, obey a linear recursion. A short
//! horizon takes it a step at a time. A long one leaps: by an implicit multistep formula, or some
//! four times faster by a rational Krylov method where the step is constant and `M_e = I − α·A_e`. Both
//! check their own error and fall back on single steps. Results have a relative error of at most
//! about `1e-6`, and rounding adds `n·1e-16`.
//!
//! Directions that only transient states update are left out of every error. Where the closed class
//! reads them, what they do to the other directions is counted.

mod history;
mod krylov;
mod multistep;
mod noise;
mod norm;
mod options;
mod parts;
mod periodicity;
mod point;
mod predictor;
mod prices;
mod recursion;
mod resolvent;
mod rotation;
mod strategy;
mod stretch;
mod trajectory;

pub use self::noise::LongRunNoise;
pub use self::options::{Effort, MAX_BYTES, MAX_STEPS, Options, Precision, Progress};
pub use self::point::{LossSplit, Point};
pub use self::predictor::{Prediction, Predictor, Stationary};
pub use crate::operator::WORK_PER_SECOND;
