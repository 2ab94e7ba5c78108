//! The recursion (1): schedules, traces, means, the edge model and the error decomposition.

mod decomposition;
mod fixtures;
mod learner;
mod means;
mod product;
mod schedule;
mod span;
