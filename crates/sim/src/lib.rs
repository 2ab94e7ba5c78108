//! The replicated simulator.
//!
//! ```
//! use surestep_linalg::{Matrix, from_rows};
//! use surestep_markov::FiniteChain;
//! use surestep_sim::Simulation;
//! use surestep_sa::source::{DenseChain, StartedChain};
//! use surestep_sa::{Lsa, Schedule};
//!
//! // θ += α·(±1 − θ), with independent signs, settles at the variance α/(2 − α).
//! let coin = FiniteChain::from_matrix(from_rows(&[vec![0.5; 2], vec![0.5; 2]])?.as_ref())?;
//! let (matrices, vectors) = (vec![Matrix::identity(1, 1); 2], vec![vec![1.0], vec![-1.0]]);
//! let source = DenseChain::new(StartedChain::new(coin, None)?, matrices, vectors)?;
//! let lsa = Lsa::finite(source, None)?;
//!
//! let samples = Simulation::new(&lsa, vec![Schedule::constant(0.4)?], 100).replicas(0..4000).run()?;
//! let error = samples.summaries()[0].error;
//! assert!((error.mean - 0.25).abs() < 4.0 * error.standard_error);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod particles;
pub mod replay;

mod checkpoints;
mod job;
mod kernel;
mod measure;
mod memory;
mod random;
mod run;
mod samples;
mod simulation;
mod step_sizes;
mod summary;

pub use checkpoints::{even_checkpoints, geometric_checkpoints};
pub use job::{MAX_RECORDED_VALUES, MAX_STEPS};
pub use samples::{MergeError, Quantity, Samples};
pub use simulation::Simulation;
pub use summary::{CurvePoint, Quantiles, Statistics, Summary};
pub use surestep_simd::InstructionSet;
