//! Moment operators and predicted errors, against dense recursions, closed forms and simulation.

mod algorithms;
mod closed_forms;
mod dense;
mod filters;
mod horizons;
mod problems;
mod simulation;
