//! Any source, through its paths. The tuned kernels are tested against this one.

use std::ops::Range;

use surestep_markov::{Rng, stream};

use super::{Batch, Kernel};
use crate::simulate::job::Job;
use crate::simulate::memory::{Column, Iterates, Place};
use crate::simulate::step_sizes::Stretch;
use crate::source::Path;

pub(super) struct General<'a>(pub(super) &'a Job<'a>);

impl Kernel for General<'_> {
    fn batch_size(&self) -> usize {
        1
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let (job, plan) = (self.0, self.0.plan);
        let mut rng = stream(plan.seed, replicas.start as u64);
        let places = (0..job.schedules()).map(|schedule| place(job, schedule));
        Box::new(Replica {
            job,
            path: plan.lsa.source().path(&mut rng),
            rng,
            iterates: Iterates::new(job.schedules() * job.dimension(), plan.lsa.theta0(), places),
            scratch: vec![0.0; job.dimension()],
        })
    }
}

fn place(job: &Job<'_>, schedule: usize) -> Place {
    Place {
        first: schedule * job.dimension(),
        stride: 1,
    }
}

struct Replica<'a> {
    job: &'a Job<'a>,
    path: Box<dyn Path>,
    rng: Rng,
    iterates: Iterates,
    scratch: Vec<f64>,
}

impl Batch for Replica<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let (thetas, totals) = self.iterates.split::<f64>();
        let mut add_up =
            |thetas: &[f64]| totals.iter_mut().zip(thetas).for_each(|(sum, x)| *sum += x);
        for index in 0..stretch.len {
            let (update, even) = (self.path.advance(&mut self.rng), stretch.is_even(index));
            if even {
                add_up(thetas);
            }
            for (theta, &size) in thetas
                .chunks_mut(self.scratch.len())
                .zip(stretch.sizes(index))
            {
                update.learn(size, theta, &mut self.scratch);
            }
            if even {
                add_up(thetas);
            }
        }
    }

    fn read(&self, _: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        self.iterates.read_from(
            self.job.theta_star,
            place(self.job, schedule),
            average_over,
            out,
        );
    }

    fn flush_negligible(&mut self) {
        self.iterates.flush_negligible();
    }
}
