//! Which step size is safe for TD learning or an LMS filter on Markov data, and what error it gives.

pub mod bounds;
pub mod examples;
pub mod problem;
