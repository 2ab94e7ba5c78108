//! Iterates with a padded row for every lane of a walker, under one schedule after another.

use crate::simulate::job::Job;
use crate::simulate::memory::{Iterates, Place};
use crate::simulate::random::LANES;

pub(super) fn place(padded: usize, replica: usize, schedule: usize) -> Place {
    Place {
        first: (schedule * LANES + replica) * padded,
        stride: 1,
    }
}

/// Idle lanes have theirs too, so a group of replicas never runs past the end.
pub(super) fn iterates(job: &Job<'_>, padded: usize) -> Iterates {
    let runs = job.schedules() * LANES;
    let places = (0..runs).map(|run| place(padded, run, 0));
    Iterates::new(runs * padded, &job.initial_error, places)
}
