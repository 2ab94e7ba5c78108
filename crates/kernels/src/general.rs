//! Any source, through its paths, sixteen at a time where it bundles them.
//!
//! The tuned kernels are tested against this one.

use std::borrow::Cow;
use std::ops::Range;

use surestep_markov::{Rng, stream};
use surestep_simd::{Lanes, Real, vectorised};

use crate::batch::{Batch, StepKernel};
use crate::job::Job;
use crate::memory::{Average, Column, Iterates, Place};
use crate::output::OutputError;
use crate::step_sizes::Stretch;
use surestep_sa::source::{Bundle, Path};
use surestep_sa::{Observation, Row, Update};

pub(crate) struct General<'a>(pub(crate) &'a Job<'a>);

impl General<'_> {
    fn bundle(&self, replicas: Range<usize>) -> Option<Box<dyn Bundle>> {
        // A bundle cannot look ahead.
        if self.0.plan.scores_output {
            return None;
        }
        let rngs = replicas.map(|replica| stream(self.0.plan.seed, replica as u64));
        self.0.plan.source.sampler().bundle(rngs.collect())
    }
}

impl StepKernel for General<'_> {
    fn batch_size(&self) -> usize {
        self.bundle(0..0).map_or(1, |_| Lanes::COUNT)
    }

    fn longest_stretch(&self) -> usize {
        128
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let job = self.0;
        let plan = self.0.plan;
        let (data, lanes) = match self.bundle(replicas.clone()) {
            Some(bundle) => (
                Data::Bundle(bundle, vec![Lanes::default(); job.dimension()]),
                Lanes::COUNT,
            ),
            None => {
                let mut rng = stream(plan.seed, replicas.start as u64);
                let path = plan.source.path(&mut rng);
                (Data::Path(path, rng, vec![0.0; job.dimension()]), 1)
            }
        };
        let places =
            (0..job.schedules() * lanes).map(|run| place(job, lanes, run % lanes, run / lanes));
        let len = job.schedules() * job.dimension() * lanes;
        Box::new(Replicas {
            job,
            data,
            lanes,
            iterates: Iterates::new(len, &job.start, places, Average::Sum),
        })
    }
}

fn place(job: &Job<'_>, lanes: usize, replica: usize, schedule: usize) -> Place {
    Place {
        first: schedule * job.dimension() * lanes + replica,
        stride: lanes,
    }
}

/// Each with scratch for a step.
enum Data {
    Path(Box<dyn Path>, Rng, Vec<f64>),
    Bundle(Box<dyn Bundle>, Vec<Lanes>),
}

struct Replicas<'a> {
    job: &'a Job<'a>,
    data: Data,
    lanes: usize,
    iterates: Iterates,
}

/// Takes the step at this index under every schedule.
#[inline(always)]
fn take_step<T: Real>(
    (thetas, totals): (&mut [T], &mut [T]),
    dimension: usize,
    (stretch, index): (Stretch<'_>, usize),
    mut learn: impl FnMut(f64, &mut [T]),
) {
    let even = stretch.is_even(index);
    let mut done = 0;
    for &size in stretch.sizes(index) {
        let Some(theta) = thetas.get_mut(done..done + dimension) else {
            break;
        };
        let total = &mut totals[done..done + dimension];
        if even {
            add_up(total, theta);
        }
        learn(size, theta);
        if even {
            add_up(total, theta);
        }
        done += dimension;
    }
}

#[inline(always)]
fn add_up<T: Real>(total: &mut [T], theta: &[T]) {
    for (sum, &entry) in total.iter_mut().zip(theta) {
        *sum = *sum + entry;
    }
}

impl Replicas<'_> {
    /// The origin of the errors, which follows a `θ*` that drifts.
    fn origin(&self) -> Cow<'_, [f64]> {
        match &self.data {
            Data::Path(path, ..) if !path.drift().is_empty() => self
                .job
                .origin
                .iter()
                .zip(path.drift())
                .map(|(x, y)| x + y)
                .collect(),
            _ => Cow::Borrowed(&self.job.origin),
        }
    }
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let dimension = self.job.dimension();
        let iterates = &mut self.iterates;
        vectorised(
            #[inline(always)]
            || {
                for index in 0..stretch.len {
                    match &mut self.data {
                        Data::Path(path, rng, scratch) => {
                            let update = path.advance(rng);
                            take_step(
                                iterates.split(),
                                dimension,
                                (stretch, index),
                                #[inline(always)]
                                |size, theta| update.learn(size, theta, scratch),
                            );
                        }
                        Data::Bundle(bundle, scratch) => {
                            let update = bundle.advance();
                            take_step(
                                iterates.split(),
                                dimension,
                                (stretch, index),
                                #[inline(always)]
                                |size, theta| update.learn(size, theta, scratch),
                            );
                        }
                    }
                }
            },
        );
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let origin = self.origin();
        let place = place(self.job, self.lanes, replica, schedule);
        self.iterates.read(place, average_over, out, |j| origin[j]);
    }

    fn drift(&self, _replica: usize, coordinate: usize) -> f64 {
        match &self.data {
            Data::Path(path, ..) => path.drift().get(coordinate).copied().unwrap_or(0.0),
            Data::Bundle(..) => 0.0,
        }
    }

    fn output_errors(&self, errors: &[f64], _: bool) -> Option<Vec<OutputError>> {
        let Data::Path(path, rng, _) = &self.data else {
            return None;
        };
        let mut ahead = path.duplicate();
        let Update::RankOne { observation, .. } = ahead.advance(&mut rng.clone()) else {
            return None;
        };
        let mut input = vec![0.0; self.job.dimension()];
        observation.add_regressor_to(1.0, &mut input);
        let desired = observation.reward;
        let noise = ahead.independent_noise();
        let origin = self.origin();
        let datum = Observation::regression(Row::Dense(&input), desired - noise);
        let score = |error: &[f64]| {
            let mut output = OutputError::on(&datum, &origin, error);
            output.at_origin += noise * noise;
            output
        };
        Some(errors.chunks(input.len()).map(score).collect())
    }

    fn flush_negligible(&mut self) {
        self.iterates.flush_negligible();
    }
}
