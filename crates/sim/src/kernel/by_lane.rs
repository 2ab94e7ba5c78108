//! Iterates with a padded row for every lane of a walker, under one schedule after another.

use crate::job::Job;
use crate::memory::{Iterates, Place};
use crate::random::LANES;

pub(super) fn place(padded: usize, replica: usize, schedule: usize) -> Place {
    Place {
        first: (schedule * LANES + replica) * padded,
        stride: 1,
    }
}

/// Idle lanes have theirs too, so a group of replicas never runs past the end. Coordinates past
/// `padded` are left out.
pub(super) fn iterates(job: &Job<'_>, padded: usize) -> Iterates {
    let runs = job.schedules() * LANES;
    let places = (0..runs).map(|run| place(padded, run, 0));
    let start = &job.initial_error[..job.dimension().min(padded)];
    Iterates::new(runs * padded, start, places)
}
