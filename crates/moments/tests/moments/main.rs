//! Moment operators and predicted errors, against dense recursions, closed forms and simulation.

mod closed_forms;
mod dense;
mod horizons;
mod operator;
mod problems;
mod simulation;
