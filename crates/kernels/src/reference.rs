//! For tests: a plain loop over the draws that the kernels make, and a plain way to drive a kernel.

use std::ops::Range;

use pulp::Scalar128b;
use surestep_draws::{Generators, Transitions, Walker, fill_normals};
use surestep_linalg::dot;
use surestep_markov::{Rng, stream};
use surestep_sa::source::{SignalModel, StartedChain};
use surestep_sa::{Observation, Row, Source, Trace, Update};
use surestep_simd::{Arithmetic, InstructionSet};

use crate::{Batch, Choice, Column, DRAWN, Driver, Job, StepSizes};

/// Takes one batch through a job, and calls `look` with the number of steps at each checkpoint.
pub(crate) fn drive(
    job: &Job<'_>,
    choice: Choice<'_>,
    replicas: Range<usize>,
    mut look: impl FnMut(&dyn Batch, u64),
) {
    let kernel = choice.build(job);
    let sizes = StepSizes::new(job.plan.schedules, job.plan.steps);
    let mut driver = Driver::new(&*kernel, &sizes, job.dimension(), replicas);
    let mut done = 0;
    for &checkpoint in job.plan.checkpoints {
        driver.advance(checkpoint - done);
        done = checkpoint;
        if done == job.plan.steps || done == job.plan.average_from {
            driver.batch.complete_averages();
        }
        look(&*driver.batch, done);
    }
}

/// A run's error, or its average.
pub(crate) fn read(
    job: &Job<'_>,
    batch: &dyn Batch,
    [replica, schedule]: [usize; 2],
    average_over: Option<u64>,
) -> Vec<f64> {
    let mut error = vec![0.0; job.dimension()];
    batch.read(
        replica,
        schedule,
        average_over,
        Column {
            values: &mut error,
            stride: 1,
        },
    );
    error
}

/// One run's error at each checkpoint, and then that of its average.
pub(crate) fn plain_loop(job: &Job<'_>, replica: usize, schedule: usize) -> Vec<Vec<f64>> {
    let plan = job.plan;
    let less_origin = |theta: &[f64]| theta.iter().zip(&job.origin).map(|(x, y)| x - y).collect();
    let mut theta = job.start.clone();
    let mut mean = theta.clone();
    let mut scratch = theta.clone();
    let mut errors = Vec::new();
    let mut done = 0;
    let learn = |update: Update<'_>| {
        if plan.checkpoints.contains(&done) {
            errors.push(less_origin(&theta));
        }
        done += 1;
        update.learn(
            plan.schedules[schedule].step(done),
            &mut theta,
            &mut scratch,
        );
        for (mean, theta) in mean.iter_mut().zip(&theta) {
            *mean += (theta - *mean) / done as f64;
        }
    };
    updates(
        plan.source,
        stream(plan.seed, replica as u64),
        plan.steps as usize,
        learn,
    );
    errors.extend([less_origin(&theta), less_origin(&mean)]);
    errors
}

fn updates(source: &Source, rng: Rng, steps: usize, mut learn: impl FnMut(Update<'_>)) {
    match source {
        Source::Dense(data) => {
            // A step uses the state that it arrives at.
            for &edge in &walk(data.chain(), rng, steps + 1)[1..] {
                learn(data.update(data.chain().kernel().edges()[edge].from));
            }
        }
        Source::RankOne(data) => {
            let mut trace = Trace::new(data.trace(), source.dimension());
            for edge in walk(data.chain(), rng, steps) {
                learn(trace.observe(data.observation(edge)));
            }
        }
        Source::Signal(signal) => filter_updates(signal, rng, steps, learn),
        Source::Custom(_) => unreachable!(),
    }
}

fn walk(chain: &StartedChain, rng: Rng, steps: usize) -> Vec<usize> {
    let transitions = Transitions::new(chain);
    let edges = transitions.by_outcome(|edge| edge);
    let mut walker = Walker::from_streams(&transitions, InstructionSet::PORTABLE, vec![rng]);
    walker.walk(steps);
    let path = walker.look_up(&edges, 0, 1);
    (0..steps).map(|step| *path.get(step, 0)).collect()
}

/// The input is an autoregression.
fn filter_updates(
    signal: &SignalModel,
    mut rng: Rng,
    steps: usize,
    mut learn: impl FnMut(Update<'_>),
) {
    let mut generators = Generators::default();
    generators.seed(0, &mut rng);
    let mut samples = signal.draw_past(&mut rng).samples;
    let law = signal.autoregression().unwrap();
    let output = signal.desired();
    let filter = |taps: &[f64], samples: &[f64]| dot(taps, &samples[..taps.len()]);
    let mut normals = [[Scalar128b.splat(0.0); DRAWN]; 2];
    for step in 0..steps {
        if step % DRAWN == 0 {
            for normals in &mut normals[..1 + usize::from(output.noise_variance > 0.0)] {
                fill_normals(
                    Scalar128b,
                    &mut generators,
                    1.0,
                    (normals, DRAWN),
                    |x, _, _| x,
                );
            }
        }
        let [innovation, noise] = [0, 1].map(|kind| normals[kind][DRAWN - 1 - step % DRAWN].0);
        samples.insert(
            0,
            filter(law.coefficients(), &samples) + law.variance().sqrt() * innovation,
        );
        let input = &samples[signal.window_delay()..][..signal.taps()];
        let desired = filter(&output.response, &samples[output.delay..])
            + output.noise_variance.sqrt() * noise;
        let mut observation = Observation::regression(Row::Dense(input), desired);
        observation.weight = signal
            .epsilon()
            .map_or(1.0, |epsilon| 1.0 / (epsilon + dot(input, input)));
        learn(Update::RankOne {
            direction: observation.features,
            observation,
        });
    }
}
