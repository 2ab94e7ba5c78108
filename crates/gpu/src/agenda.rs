//! The points at which the runs stop, and what is recorded there.

use surestep_sim::Quantity;

use crate::arguments::NOWHERE;
use crate::subject::Subject;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Measure(Measure),
    Probe(Probe),
    /// Steps count towards the average from here on, so a launch ends here.
    BeginAverage,
}

/// The squared error and any quadratic loss.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Measure {
    pub(crate) is_averaged: bool,
    /// Where each goes in the record, or [`NOWHERE`].
    pub(crate) error_offset: u64,
    pub(crate) loss_offset: u64,
}

/// A filter's output error, as a mean over `points` data that are `stride` steps apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Probe {
    pub(crate) is_averaged: bool,
    pub(crate) offset: usize,
    pub(crate) points: u64,
    pub(crate) stride: u64,
    /// Whether it is for the runs whose steps are listed, and whether for the others.
    pub(crate) of_listed: bool,
    pub(crate) of_unlisted: bool,
}

impl Probe {
    /// The steps that it takes.
    pub(crate) fn steps(&self) -> u64 {
        (self.points - 1) * self.stride
    }
}

/// Each action with the number of steps before it, in their order.
pub(crate) fn agenda(subject: &Subject<'_>) -> Vec<(u64, Action)> {
    let simulation = subject.simulation;
    let plan = subject.plan();
    let smoothings = simulation.smoothings();
    let curve = plan.checkpoints.iter().enumerate();
    let curve = curve.map(|(index, &at)| (at, [Quantity::Error(index), Quantity::Loss(index)]));
    let average = (
        plan.steps,
        [Quantity::AveragedError, Quantity::AveragedLoss],
    );

    let mut actions = vec![(plan.average_from, Action::BeginAverage)];
    for (at, quantities) in curve.chain([average]) {
        let is_averaged = quantities == average.1;
        let [error, loss] = quantities.map(|quantity| simulation.offset(quantity));
        let or_nowhere = |offset: Option<usize>| offset.map_or(NOWHERE, |at| at as u64);
        let measure = Measure {
            is_averaged,
            error_offset: or_nowhere(error),
            loss_offset: or_nowhere(loss.filter(|_| !plan.scores_output)),
        };
        actions.push((at, Action::Measure(measure)));
        let Some(offset) = loss.filter(|_| plan.scores_output) else {
            continue;
        };
        let mut single = Probe {
            is_averaged,
            offset,
            points: 1,
            stride: 0,
            of_listed: true,
            of_unlisted: true,
        };
        let found = smoothings.binary_search_by_key(&at, |smoothing| smoothing.checkpoint);
        if let Ok(smoothing) = found.map(|index| smoothings[index])
            && (smoothing.of_average || !is_averaged)
        {
            let smoothed = Probe {
                points: 2 * smoothing.side + 1,
                stride: smoothing.stride,
                of_listed: smoothing.of_listed,
                ..single
            };
            actions.push((smoothing.first(), Action::Probe(smoothed)));
            single.of_listed = !smoothing.of_listed;
            single.of_unlisted = false;
        }
        actions.extend(single.of_listed.then_some((at, Action::Probe(single))));
    }
    actions.sort_by_key(|action| action.0);
    actions
}
