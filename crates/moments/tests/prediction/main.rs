//! Predicted errors and tuned schedules, against dense recursions, closed forms and simulation.

mod closed_forms;
mod dense;
#[allow(dead_code)]
#[path = "../limits/fixtures.rs"]
mod fixtures;
mod horizons;
mod problems;
mod simulation;
mod tuning;
