//! Any algorithm run through a recording in order, with a schedule in each lane.

use surestep_rule::{Line, Machine};
use surestep_sa::Schedule;
use surestep_sa::rule::{InVectors, RuleSource};
use surestep_simd::{Isa, Vectorised};

use crate::passage::Replayed;

pub(crate) const LANES: usize = 8;

/// The seconds that one schedule takes for one window, when all lanes are in use.
pub(crate) fn seconds_per_window(source: &RuleSource) -> f64 {
    let program = source.program();
    1e-9 * (2.0 + 0.1 * (program.work() + program.dimension() as f64))
}

/// It gives a result for every lane. A lane with no schedule does not learn.
pub(crate) struct RulePass<'a> {
    pub source: &'a RuleSource,
    pub theta0: &'a [f64],
    pub windows: usize,
    pub stretch: usize,
    pub schedules: &'a [Schedule],
    pub cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl Vectorised<Vec<Replayed>> for RulePass<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) -> Vec<Replayed> {
        let mut machine = Machine::<LANES>::new(self.source.program());
        for (entry, &start) in machine.line_mut(Line::THETA, 0).iter_mut().zip(self.theta0) {
            *entry = [start; LANES];
        }
        let varies = self
            .schedules
            .iter()
            .any(|schedule| schedule.as_constant().is_none());
        let mut sizes = [0.0; LANES];
        let mut energies = vec![[0.0; LANES]; self.windows.div_ceil(self.stretch)];
        let mut peaks = [0.0f64; LANES];
        for (first, energy) in (0..).step_by(self.stretch).zip(&mut energies) {
            if (self.cancelled)() {
                break;
            }
            for window in first..self.windows.min(first + self.stretch) {
                if varies || window == 0 {
                    for (size, schedule) in sizes.iter_mut().zip(self.schedules) {
                        *size = schedule.step(window as u64 + 1);
                    }
                }
                self.source.feed_window(window, &mut machine);
                RuleSource::set_step(&mut machine, sizes);
                machine.evaluate_with(InVectors(simd));
                machine.commit();
                let [real, imaginary] = machine.error();
                for lane in 0..LANES {
                    let square = real[lane] * real[lane] + imaginary[lane] * imaginary[lane];
                    energy[lane] += square;
                    peaks[lane] = peaks[lane].max(square);
                }
            }
        }
        let read = |lane: usize| {
            let of_lane =
                |values: &[[f64; LANES]]| values.iter().map(|entry| entry[lane]).collect();
            let weights = of_lane(machine.line(Line::THETA, 0));
            Replayed::new(of_lane(&energies), peaks[lane], self.windows, weights)
        };
        (0..LANES).map(read).collect()
    }
}
