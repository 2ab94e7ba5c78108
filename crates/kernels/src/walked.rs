//! What the kernels on dense rows share: a batch that walks a stretch, and then follows those paths.

use std::ops::Range;

use surestep_draws::Walker;

use crate::batch::Batch;
use crate::edges::Edges;
use crate::memory::Column;
use crate::output::OutputError;
use crate::runs::Runs;
use crate::step_sizes::Stretch;

/// A kernel's own part of a batch.
pub(crate) trait Learner {
    /// Moves the runs along the walker's last walk.
    fn follow(&mut self, walker: &Walker<'_>, runs: &mut Runs<'_>, stretch: Stretch<'_>);

    /// See [`Batch::complete_averages`].
    fn complete_averages(&mut self, _runs: &mut Runs<'_>) {}

    /// See [`Batch::flush_negligible`].
    fn flush_negligible(&mut self) {}
}

/// Starts a batch of these replicas.
pub(crate) fn start<'a>(
    edges: &'a Edges<'a>,
    replicas: Range<usize>,
    runs: Runs<'a>,
    learner: impl Learner + 'a,
) -> Box<dyn Batch + 'a> {
    Box::new(Walked {
        edges,
        walker: edges.walker(replicas),
        runs,
        learner,
    })
}

struct Walked<'a, L> {
    edges: &'a Edges<'a>,
    walker: Walker<'a>,
    runs: Runs<'a>,
    learner: L,
}

impl<L: Learner> Batch for Walked<'_, L> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        self.walker.walk(stretch.len);
        self.learner.follow(&self.walker, &mut self.runs, stretch);
    }

    fn complete_averages(&mut self) {
        self.learner.complete_averages(&mut self.runs);
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        self.runs.read(replica, schedule, average_over, out);
    }

    fn squared_errors(&self, out: &mut [f64]) -> bool {
        self.runs.squared_errors(out)
    }

    fn output_errors(&self, errors: &[f64], _: bool) -> Option<Vec<OutputError>> {
        Some(self.edges.output_errors(&self.walker, errors))
    }

    fn flush_negligible(&mut self) {
        self.runs.iterates.flush_negligible();
        self.learner.flush_negligible();
    }
}
