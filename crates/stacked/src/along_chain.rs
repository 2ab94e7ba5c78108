//! The mean changes of the slow variables on a finite chain.
//!
//! With those held, a step is affine in the other variables, so their means in each situation follow a
//! linear recursion. Gauss–Seidel sweeps run it until it settles.

use surestep_linalg::Matrix;
use surestep_markov::Target;
use surestep_rule::{Cell, Machine};
use surestep_sa::Error;
use surestep_sa::check::check_limit;
use surestep_sa::rule::{RuleSource, Unsupported};
use surestep_sa::source::RankOneChain;
use surestep_simd::vectorised;

use crate::probe::{self, Changes, LANES, Lanes, SMALL_STEP, WORK_PER_SECOND, add_scaled};
use crate::spans::{Block, Spans};
use crate::unfold::Unfolded;

/// The numbers that the means of all situations may fill: a gigabyte.
pub(crate) const MAX_MEANS: usize = 1 << 27;

pub(crate) const MAX_SWEEPS: usize = 200_000;

/// By coordinate, the mean change at each column of a probe around `theta`, for each unit of the step.
pub(crate) fn mean_changes(
    source: &RuleSource,
    data: &RankOneChain,
    unfolded: &Unfolded,
    spans: &Spans,
    theta: &[f64],
    max_seconds: f64,
) -> Result<Matrix, Error> {
    let program = source.program();
    let slow = spans.slow_blocks();
    let cells = probe::moving_cells(program);
    let width: usize = cells.iter().map(|cell| program.width(cell.line)).sum();
    let kernel = unfolded.chain.kernel();
    let places = kernel.states() + kernel.restarts().len();
    check_limit(
        "the size of the rule's means",
        places * width * LANES,
        MAX_MEANS,
    )?;
    let groups = probe::groups(slow);
    let sweep_seconds =
        kernel.edges().len() as f64 * (program.work() + 4.0 * width as f64) / WORK_PER_SECOND;
    if groups as f64 * sweep_seconds > max_seconds {
        return Err(Unsupported::TooCostly(groups as f64 * sweep_seconds).into());
    }
    let blank = Machine::holding(program, |variable| variable.is_slow);
    // Each group starts from the last one's means, in which the memory has settled already.
    let mut sweeper = Sweeper {
        source,
        data,
        unfolded,
        slow,
        width,
        inflows: vec![[0.0; LANES]; places * width],
        changes: Changes::new(slow),
        cells,
    };
    let mut out = Matrix::zeros(spans.slow_dimension(), spans.slow_dimension() + 1);
    let mut seconds = 0.0;
    for group in 0..groups {
        let mut machine = probe::holding_slow(&blank, program, slow, group, theta);
        sweeper.forget_learned();
        let mut earlier: Option<Vec<Lanes>> = None;
        for sweeps in 1.. {
            let sizes = vectorised(
                #[inline(always)]
                || sweeper.sweep(&mut machine),
            );
            seconds += sweep_seconds;
            if width == 0
                || earlier
                    .as_ref()
                    .is_some_and(|earlier| probe::agree(&sizes, earlier))
            {
                break;
            }
            if sweeps > MAX_SWEEPS || !sizes.as_flattened().iter().all(|size| size.is_finite()) {
                return Err(probe::unsettled(
                    program,
                    &sizes,
                    earlier.as_ref().unwrap_or(&sizes),
                ));
            }
            if seconds > max_seconds {
                return Err(
                    Unsupported::TooCostly(seconds * groups as f64 / (group + 1) as f64).into(),
                );
            }
            earlier = Some(sizes);
        }
        sweeper.changes.store(group, slow, &mut out);
    }
    Ok(out)
}

struct Sweeper<'a> {
    source: &'a RuleSource,
    data: &'a RankOneChain,
    unfolded: &'a Unfolded,
    slow: &'a [Block],
    cells: Vec<Cell>,
    /// The numbers in all of `cells`.
    width: usize,
    /// For each situation and then each restart, what the steps into it have brought since its turn,
    /// weighted by their shares.
    inflows: Vec<Lanes>,
    changes: Changes,
}

impl Sweeper<'_> {
    /// Zeroes the means of the learned variables. One that is truly zero in some lane would otherwise
    /// only decay, and never settle relative to its size.
    fn forget_learned(&mut self) {
        let program = self.source.program();
        let mut first = 0;
        for cell in &self.cells {
            let range = first..first + program.width(cell.line);
            first = range.end;
            if program.is_learned(cell.line) {
                for inflow in self.inflows.chunks_exact_mut(self.width) {
                    inflow[range.clone()].fill([0.0; LANES]);
                }
            }
        }
    }

    /// Gives each situation a turn, and returns the mean size of each cell after a step.
    #[inline(always)]
    fn sweep(&mut self, machine: &mut Machine<LANES>) -> Vec<Lanes> {
        let program = self.source.program();
        let chain = &self.unfolded.chain;
        let kernel = chain.kernel();
        let width = self.width;
        let mut sizes = vec![[0.0; LANES]; self.cells.len()];
        let mut mean = vec![[0.0; LANES]; width];
        self.changes.clear();
        for (from, &share) in chain.stationary().iter().enumerate() {
            if share == 0.0 {
                continue;
            }
            self.take(from, share, &mut mean);
            for &index in kernel.edges_from(from) {
                let edge = kernel.edges()[index as usize];
                let mut rest = &mean[..];
                for cell in &self.cells {
                    let line = machine.line_mut(cell.line, cell.lag);
                    line.copy_from_slice(&rest[..line.len()]);
                    rest = &rest[line.len()..];
                }
                machine.set_steps(self.unfolded.situations[from].steps);
                let datum = self
                    .source
                    .on_edge(self.data, self.unfolded.data_edges[index as usize]);
                datum.write(program, machine, 0, 0..LANES);
                RuleSource::set_step(machine, [SMALL_STEP; LANES]);
                machine.evaluate();
                let weight = share * edge.probability;
                self.changes.add(weight, self.slow, machine);
                machine.commit();
                let to = match edge.to {
                    Target::State(to) => to,
                    Target::Restart(restart) => kernel.states() + restart,
                };
                let mut first = to * width;
                for (cell, size) in self.cells.iter().zip(&mut sizes) {
                    let line = machine.line(cell.line, cell.lag);
                    add_scaled(&mut self.inflows[first..][..line.len()], weight, line);
                    add_scaled(std::slice::from_mut(size), weight, &[probe::sizes(line)]);
                    first += line.len();
                }
            }
        }
        for (restart, law) in kernel.restarts().iter().enumerate() {
            self.take(kernel.states() + restart, 1.0, &mut mean);
            for (to, share) in law.iter() {
                add_scaled(&mut self.inflows[to * width..][..width], share, &mean);
            }
        }
        sizes
    }

    /// Empties the inflow of one place into `mean`, divided by the place's share.
    #[inline(always)]
    fn take(&mut self, place: usize, share: f64, mean: &mut [Lanes]) {
        let inflow = self.inflows[place * self.width..][..self.width].as_flattened_mut();
        for (mean, inflow) in mean.as_flattened_mut().iter_mut().zip(inflow) {
            *mean = std::mem::take(inflow) / share;
        }
    }
}
