//! LMS and NLMS against closed forms, direct sums and other software.

mod drift;
mod gaussian;
mod models;
mod recordings;
mod sunspots;
mod windows;

use surestep_lms::Filter;
use surestep_replay::{Passage, Replay, Replayed};
use surestep_sa::Schedule;

/// One pass through the filter's recording, in order.
fn replay(filter: &Filter, step: f64) -> Replayed {
    let stretches = filter.recording().unwrap().stretches();
    let passages = stretches.map(|stretch| Passage {
        inputs: stretch.inputs,
        desired: stretch.desired,
        weights: stretch.weights,
    });
    let replay = Replay::new(passages.collect(), filter.lsa().theta0().to_vec()).unwrap();
    let schedules = [Schedule::constant(step).unwrap()];
    replay.run(&schedules, &|| false).remove(0)
}
