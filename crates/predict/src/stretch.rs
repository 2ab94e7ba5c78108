//! A run of steps over which the same moments are kept.

use surestep_sa::{Schedule, ScheduleShape};

use crate::options::Options;
use crate::parts::Parts;
use crate::prices::Prices;
use crate::survey::Survey;

/// A part of the horizon. Its times count from its own start.
pub(crate) struct Stretch<'a> {
    schedule: &'a Schedule,
    pub options: &'a Options<'a>,
    /// The steps before it.
    pub start: u64,
    /// Its checkpoints and its end, increasing.
    pub times: Vec<u64>,
    pub parts: Parts,
    pub prices: Prices,
}

impl<'a> Stretch<'a> {
    /// The whole horizon, in two stretches if the average starts on the way.
    pub fn all(
        survey: &Survey<'_>,
        schedule: &'a Schedule,
        steps: u64,
        options: &'a Options<'a>,
    ) -> Vec<Self> {
        let stretch = |start: u64, end: u64, average: bool| {
            let mut times = options.checkpoints.clone();
            times.retain(|&time| time < end && (time > start || start == 0));
            times.push(end);
            times.iter_mut().for_each(|time| *time -= start);
            times.sort_unstable();
            times.dedup();
            let parts = Parts::new(survey.model, options, average);
            Self {
                schedule,
                options,
                start,
                times,
                parts,
                prices: Prices::of(
                    survey.model,
                    survey.feedback_nodes,
                    parts,
                    options.precision,
                ),
            }
        };
        match options.average_from {
            from if from == 0 || !options.average => vec![stretch(0, steps, options.average)],
            from if from >= steps => vec![stretch(0, steps, false)],
            from => vec![stretch(0, from, false), stretch(from, steps, true)],
        }
    }

    pub fn length(&self) -> u64 {
        self.times[self.times.len() - 1]
    }

    /// The memory of the totals at its checkpoints.
    pub fn totals_bytes(&self) -> f64 {
        8.0 * (self.times.len() * self.parts.block) as f64
    }

    /// The step size that leads to this time.
    pub fn step(&self, time: u64) -> f64 {
        self.schedule.step(self.start + time)
    }

    /// The time up to which the step sizes are arbitrary, and the one after it if that is constant.
    pub fn shape(&self) -> (u64, Option<f64>) {
        match self.schedule.shape() {
            ScheduleShape::Constant(step) => (0, Some(*step)),
            ScheduleShape::Listed(steps) => (
                (steps.len() as u64).saturating_sub(self.start),
                steps.last().copied(),
            ),
            ScheduleShape::Polynomial { .. } => (0, None),
        }
    }
}
