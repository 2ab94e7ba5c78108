//! Which step size is safe for TD learning or an LMS filter on Markov data, and what error it gives.

pub mod bounds;
pub mod examples;
pub mod number;
pub mod output;
pub mod plot;
pub mod problem;
