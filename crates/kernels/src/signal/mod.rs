//! LMS and NLMS on a model of their signals. Replicas fill the lanes, and the schedules share their data.

mod blocks;
mod draws;
mod errors;
mod long;
mod paths;
mod scores;
mod short;
#[cfg(test)]
mod tests;

use surestep_sa::source::{SignalInput, SignalModel};

pub use self::draws::DRAWN;
pub use self::paths::SignalPaths;
use crate::batch::StepKernel;
use crate::job::{Job, Plan};
use crate::resident;
use crate::smoothing::Smoothing;

pub(crate) fn build<'a>(job: &'a Job<'a>, signal: &'a SignalModel) -> Box<dyn StepKernel + 'a> {
    if resident::fits(signal.taps(), job.plan.instructions.width()) {
        Box::new(short::Short::new(job, signal))
    } else {
        Box::new(long::Long::new(job, signal))
    }
}

/// The nanoseconds for a step of one replica under all its schedules, on vectors of this width.
pub(crate) fn nanoseconds(plan: &Plan<'_>, signal: &SignalModel, width: usize) -> f64 {
    let taps = signal.taps() as f64;
    let desired = signal.desired();
    let normals = |variance: f64, count: usize| {
        if variance > 0.0 {
            4.0 * count as f64
        } else {
            0.0
        }
    };
    let input = match signal.input() {
        SignalInput::Autoregression(input) => 4.0 + 0.6 * input.coefficients().len() as f64,
        SignalInput::Channel(channel) => {
            1.8 * width as f64
                + normals(channel.noise_variance(), 1)
                + 0.15 * channel.response().len() as f64
        }
    };
    let output = normals(desired.noise_variance, 1) + 0.15 * desired.response.len() as f64;
    let drift = normals(
        desired.drift_variance,
        desired.response.len().next_multiple_of(4),
    );
    let draws = input + output + drift + signal.epsilon().map_or(0.0, |_| 2.0);
    let schedules = plan.schedules.len() as f64;
    let steps = if resident::fits(signal.taps(), width) {
        schedules * (0.9 + 0.33 * taps)
    } else {
        // The weights of the longest filters miss the nearer caches.
        5.0 + 0.03 * taps + schedules * (3.5 + taps * (0.39 + 4e-5 * taps))
    };
    let repeated: u64 = Smoothing::all(plan).iter().map(scores::copied_steps).sum();
    (draws + steps) * (1.0 + 2.0 * repeated as f64 / plan.steps.max(1) as f64) / width as f64
}
