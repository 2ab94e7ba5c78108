//! The simulator for any source, through its paths.

use rayon::prelude::*;
use surestep_markov::stream;

use super::job::Job;
use crate::Row;

/// Steps between two reports of progress.
const REPORT_EVERY: u64 = 1 << 16;

pub(super) fn run(job: &Job<'_>, values: &mut [f64]) {
    let records = values
        .par_chunks_mut(job.values_per_replica())
        .zip(job.plan.replicas.clone());
    records.for_each(|(records, replica)| run_replica(job, replica, records));
}

fn run_replica(job: &Job<'_>, replica: usize, records: &mut [f64]) {
    let (plan, dimension) = (job.plan, job.theta_star.len());
    let rng = &mut stream(plan.seed, replica as u64);
    let mut path = plan.lsa.source().path(rng);
    let mut thetas = plan.lsa.theta0().repeat(plan.schedules.len());
    let (mut totals, mut scratch) = (vec![0.0; thetas.len()], vec![0.0; dimension]);
    let mut measure = |vectors: &[f64], scale: f64, mark: usize, scratch: &mut [f64]| {
        for (vector, record) in vectors
            .chunks(dimension)
            .zip(records.chunks_mut(job.layout.len()))
        {
            for ((error, entry), star) in scratch.iter_mut().zip(vector).zip(job.theta_star) {
                *error = scale * entry - star;
            }
            job.measure(scratch, mark, record);
        }
    };
    let mut done = 0;
    for (mark, &checkpoint) in plan.checkpoints.iter().enumerate() {
        while done < checkpoint {
            done += 1;
            let update = path.advance(rng);
            for (theta, schedule) in thetas.chunks_mut(dimension).zip(&plan.schedules) {
                update.learn(schedule.step(done), theta, &mut scratch);
            }
            Row::Dense(&thetas).add_to(1.0, &mut totals);
            if done % REPORT_EVERY == 0 {
                (job.progress)(REPORT_EVERY);
            }
        }
        measure(&thetas, 1.0, mark, &mut scratch);
    }
    measure(
        &totals,
        (done as f64).recip(),
        plan.checkpoints.len(),
        &mut scratch,
    );
    (job.progress)(done % REPORT_EVERY);
}
