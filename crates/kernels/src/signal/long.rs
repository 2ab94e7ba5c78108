//! Filters whose weights stay in memory. One vector of replicas moves a block of steps at a time.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::ops::Range;

use surestep_sa::source::SignalModel;

use super::blocks::{Draw, Drift, Filters, Steps};
use super::draws::{BLOCK, DRAWN, Draws};
use super::errors::SquaredErrors;
use super::scores::{COPIED_EVERY, Score, Scores, copied_at};
use crate::batch::{Batch, StepKernel};
use crate::job::Job;
use crate::memory::Column;
use crate::output::OutputError;
use crate::smoothing::Smoothing;
use crate::step_sizes::Stretch;

pub(super) struct Long<'a> {
    job: &'a Job<'a>,
    signal: &'a SignalModel,
    windows: Vec<Smoothing>,
}

impl<'a> Long<'a> {
    pub(super) fn new(job: &'a Job<'a>, signal: &'a SignalModel) -> Self {
        Self {
            job,
            signal,
            windows: Smoothing::all(&job.plan),
        }
    }
}

impl StepKernel for Long<'_> {
    fn batch_size(&self) -> usize {
        self.job.plan.instructions.width()
    }

    fn longest_stretch(&self) -> usize {
        if self.windows.is_empty() {
            DRAWN
        } else {
            COPIED_EVERY as usize
        }
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let job = self.job;
        let lanes = self.batch_size();
        let draws = Draws::new(self.signal, job.plan.seed, replicas, lanes);
        let mut filters = Filters::new(draws, &job.start, job.schedules(), lanes);
        job.plan.instructions.run(Draw(&mut filters));
        Box::new(Replicas {
            job,
            filters,
            windows: self.windows.iter().peekable(),
            scores: VecDeque::new(),
            left_out: Vec::new(),
        })
    }
}

struct Replicas<'a> {
    job: &'a Job<'a>,
    filters: Filters<'a>,
    /// Those that have not been scored.
    windows: Peekable<std::slice::Iter<'a, Smoothing>>,
    /// Those of the checkpoints that have not been passed.
    scores: VecDeque<Scores>,
    /// The sums of the iterates that the average leaves out, if a window is still to come.
    left_out: Vec<f64>,
}

impl Replicas<'_> {
    fn lanes(&self) -> usize {
        self.job.plan.instructions.width()
    }
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let job = self.job;
        let instructions = job.plan.instructions;
        while self
            .scores
            .front()
            .is_some_and(|scores| scores.window.checkpoint <= stretch.done)
        {
            self.scores.pop_front();
        }
        if stretch.done == job.plan.average_from
            && stretch.done > 0
            && self.windows.peek().is_some()
        {
            let entries =
                (0..self.filters.sums.len()).map(|index| self.filters.current(index, self.lanes()));
            self.left_out = entries.map(|(_, sum)| sum).collect();
        }
        while let Some(&window) = self
            .windows
            .next_if(|window| copied_at(window) == stretch.done)
        {
            let mut filters = self.filters.clone();
            filters
                .sums
                .iter_mut()
                .zip(&self.left_out)
                .for_each(|(sum, early)| *sum -= early);
            self.scores.push_back(instructions.run(Score {
                filters,
                job,
                window,
            }));
        }
        let filters = &mut self.filters;
        instructions.run(Drift(&mut filters.draws, stretch.len));
        instructions.run(Steps {
            filters,
            stretch,
            schedules: job.schedules(),
        });
        if filters.draws.used_up_after(stretch.len) {
            instructions.run(Draw(filters));
        }
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let lanes = self.lanes();
        let origin = &self.job.origin;
        out.fill(|tap| {
            let (weight, sum) = self
                .filters
                .current((schedule * origin.len() + tap) * lanes + replica, lanes);
            let drift = self.drift(replica, tap);
            average_over.map_or(weight, |steps| sum / steps as f64) - origin[tap] - drift
        });
    }

    fn drift(&self, replica: usize, coordinate: usize) -> f64 {
        self.filters.draws.drift_of(replica, coordinate)
    }

    fn squared_errors(&self, out: &mut [f64]) -> bool {
        if !self.filters.draws.done.is_multiple_of(BLOCK as u64) {
            return false;
        }
        let job = self.job;
        job.plan.instructions.run(SquaredErrors {
            thetas: &self.filters.thetas,
            origin: &job.origin,
            drift: self.filters.draws.drift(),
            schedules: job.schedules(),
            out,
        });
        true
    }

    fn output_errors(&self, errors: &[f64], averaged: bool) -> Option<Vec<OutputError>> {
        let draws = &self.filters.draws;
        let mut outputs = draws.output_errors(self.job, errors);
        let is_due = |scores: &&Scores| scores.window.checkpoint == draws.done;
        if let Some(scores) = self.scores.front().filter(is_due) {
            let means = if averaged {
                &scores.of_average
            } else {
                &scores.of_last
            };
            for (run, output) in outputs.iter_mut().enumerate() {
                let replica = run / self.job.schedules();
                let schedule = run % self.job.schedules();
                if (scores.window).suits(&self.job.plan.schedules[schedule], averaged) {
                    output.at_origin = scores.of_origin[replica] + scores.noise_variance;
                    output.excess =
                        means[schedule * self.lanes() + replica] - scores.of_origin[replica];
                }
            }
        }
        Some(outputs)
    }

    fn flush_negligible(&mut self) {
        self.filters.thetas.flush_negligible();
    }
}
