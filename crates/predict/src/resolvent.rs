//! The equation `(shift − T_α)·x = rhs` for all moments, solved a part at a time.

use std::borrow::Cow;

use surestep_linalg::frobenius_norm;
use surestep_moments::Error;
use surestep_moments::operator::{Direction, Moment, Solver};
use surestep_sa::EdgeModel;

use crate::parts::{LEVELS, Moments, Part, add};
use crate::recursion::Recursion;

/// Where rounding keeps a solve from its tolerance, a residual up to this is accepted.
const ROUGHEST: f64 = 1e-7;

/// Under this `α·‖A‖`, the chain mixes long before the error moves.
const SMALL_STEP: f64 = 0.03;

/// The coefficients of an equation, and the relative residual at which it counts as solved.
#[derive(Clone, Copy)]
pub(crate) struct Equation {
    pub step: f64,
    pub shift: f64,
    pub tolerance: f64,
}

impl Equation {
    /// Rounding in a step is magnified by the steps that a part remembers: up to `1/(shift − 1)`.
    fn rounding(self) -> f64 {
        if self.shift > 1.0 {
            4.0 * f64::EPSILON / (self.shift - 1.0)
        } else {
            0.0
        }
    }

    /// The same equation, for numbers that nothing damps.
    fn undamped(self) -> Self {
        Self {
            tolerance: self.tolerance.max(self.rounding()),
            ..self
        }
    }
}

/// A solver for each way in which a part moves, set up when first needed.
pub(crate) struct Resolvent<'r> {
    recursion: &'r Recursion<'r>,
    /// If the closed class reads directions that only transient states update, this model includes
    /// them. They never decay, but a shift above 1 keeps the equation solvable.
    model: Cow<'r, EdgeModel>,
    solvers: Vec<(Moment, Solver)>,
    /// The most work of each solver.
    budget: f64,
}

impl<'r> Resolvent<'r> {
    pub fn new(recursion: &'r Recursion<'r>, budget: f64) -> Self {
        let model = if recursion.reads_frozen {
            Cow::Owned(recursion.model.counting_frozen_directions())
        } else {
            Cow::Borrowed(recursion.model)
        };
        Self {
            recursion,
            model,
            solvers: Vec::new(),
            budget,
        }
    }

    /// The work of all solves so far.
    pub fn spent(&self) -> f64 {
        self.solvers.iter().map(|(_, solver)| solver.spent()).sum()
    }

    /// The solution, for a shift above 1.
    pub fn solve(&mut self, equation: Equation, rhs: &[f64]) -> Result<Moments, Error> {
        let mut x = self.recursion.zeros();
        self.solve_part(equation, Part::Law, rhs, &mut x)?;
        self.complete(equation, rhs, x)
    }

    /// The fixed point of a stable step. The recursion keeps no sums over time.
    pub fn stationary(&mut self, step: f64) -> Result<Moments, Error> {
        let parts = self.recursion.parts;
        let mut x = self.recursion.zeros();
        let stationary = self.model.chain().stationary();
        for (block, &share) in x.chunks_exact_mut(parts.block).zip(stationary) {
            block[parts.law_at()] = share;
        }
        let equation = Equation {
            step,
            shift: 1.0,
            tolerance: 1e-13,
        };
        self.complete(equation, &self.recursion.zeros(), x)
    }

    /// Fills in the rest of `x`, given its law. The parts solved force those still to come.
    fn complete(
        &mut self,
        equation: Equation,
        rhs: &[f64],
        mut x: Moments,
    ) -> Result<Moments, Error> {
        let parts = self.recursion.parts;
        let mut forced = self.recursion.zeros();
        for level in &LEVELS[1..] {
            if parts.kept(level).next().is_some() {
                self.recursion.apply(equation.step, &x, &mut forced);
                add(&mut forced, 1.0, rhs);
            }
            for part in parts.kept(level) {
                self.solve_part(equation, part, &forced, &mut x)?;
            }
        }
        Ok(x)
    }

    fn solve_part(
        &mut self,
        equation: Equation,
        part: Part,
        rhs: &[f64],
        x: &mut [f64],
    ) -> Result<(), Error> {
        let parts = self.recursion.parts;
        let rows: Vec<_> = parts.rows(part, parts.dimension).collect();
        let mut packed = Vec::new();
        for block in rhs.chunks_exact(parts.block) {
            rows.iter()
                .for_each(|row| packed.extend_from_slice(&block[row.clone()]));
        }
        if packed.iter().all(|&entry| entry == 0.0) {
            return Ok(());
        }
        let solution = match parts.moment(part) {
            Moment::Zeroth { width } => self.solve_on_chain(equation, width, packed)?,
            // A residual that is small beside the noise would still swamp what never decays.
            moment if self.recursion.reads_frozen => {
                let undamped = take_undamped(self.recursion.model, moment, &mut packed);
                let mut solution = self.solve_moment(equation.undamped(), moment, &undamped)?;
                let damped = self.solve_moment(equation, moment, &packed)?;
                add(&mut solution, 1.0, &damped);
                solution
            }
            moment => self.solve_moment(equation, moment, &packed)?,
        };
        let mut solved = solution.chunks_exact(rows[0].len());
        for block in x.chunks_exact_mut(parts.block) {
            rows.iter()
                .zip(&mut solved)
                .for_each(|(row, solved)| block[row.clone()].copy_from_slice(solved));
            if part == Part::Mean {
                parts.mirror_mean(block);
            }
        }
        Ok(())
    }

    /// Solves for numbers that move with the chain alone. Each column may have a scale of its own.
    fn solve_on_chain(
        &mut self,
        equation: Equation,
        width: usize,
        mut rhs: Vec<f64>,
    ) -> Result<Vec<f64>, Error> {
        let mut scales = vec![f64::MIN_POSITIVE; width];
        for row in rhs.chunks_exact(width) {
            for (scale, entry) in scales.iter_mut().zip(row) {
                *scale = scale.max(entry.abs());
            }
        }
        rhs.iter_mut()
            .zip(scales.iter().cycle())
            .for_each(|(entry, scale)| *entry /= scale);
        let mut solution =
            self.solve_moment(equation.undamped(), Moment::Zeroth { width }, &rhs)?;
        // The chain keeps sums, so that of the solution is known exactly. A solver loses digits of it
        // as the shift nears 1.
        let mut missing = vec![0.0; width];
        for (rhs, solution) in rhs.chunks_exact(width).zip(solution.chunks_exact(width)) {
            add(&mut missing, (equation.shift - 1.0).recip(), rhs);
            add(&mut missing, -1.0, solution);
        }
        let stationary = self.model.chain().stationary();
        for (row, &share) in solution.chunks_exact_mut(width).zip(stationary) {
            add(row, share, &missing);
            row.iter_mut()
                .zip(&scales)
                .for_each(|(entry, scale)| *entry *= scale);
        }
        Ok(solution)
    }

    /// Solves to the tolerance, or to a rougher one where rounding forbids that.
    fn solve_moment(
        &mut self,
        equation: Equation,
        moment: Moment,
        rhs: &[f64],
    ) -> Result<Vec<f64>, Error> {
        let solver = self.solver(moment, equation.step)?;
        let mut solution = vec![0.0; rhs.len()];
        let mut tolerance = equation.tolerance;
        while let Err(failure) =
            solver.solve(equation.step, equation.shift, rhs, &mut solution, tolerance)
        {
            tolerance *= 30.0;
            if tolerance > ROUGHEST.max(30.0 * equation.rounding()) {
                return Err(failure);
            }
        }
        Ok(solution)
    }

    fn solver(&mut self, moment: Moment, step: f64) -> Result<&mut Solver, Error> {
        let known = self.solvers.iter().position(|(own, _)| *own == moment);
        let index = known.unwrap_or(self.solvers.len());
        if known.is_none() {
            let mut solver = Solver::new(&self.model, moment, Direction::Forward)?;
            let is_small = step * frobenius_norm(self.model.mean()) < SMALL_STEP;
            if is_small || matches!(moment, Moment::Zeroth { .. }) {
                solver = solver.for_small_steps();
            }
            self.solvers.push((moment, solver.with_budget(self.budget)));
        }
        Ok(&mut self.solvers[index].1)
    }
}

/// Moves out of `packed` what can reach the moments of the frozen directions: those moments
/// themselves, and everything at a transient state.
fn take_undamped(model: &EdgeModel, moment: Moment, packed: &mut [f64]) -> Vec<f64> {
    let recurrent = model.chain().recurrent();
    let size = packed.len() / recurrent.len();
    let columns = size / model.dimension();
    let is_frozen = |coordinate: usize| coordinate >= model.recurrent_dimension();
    let take = |(index, entry): (usize, &mut f64)| {
        let frozen = is_frozen(index % size / columns)
            && (moment != Moment::Second || is_frozen(index % columns));
        if frozen || !recurrent[index / size] {
            std::mem::take(entry)
        } else {
            0.0
        }
    };
    packed.iter_mut().enumerate().map(take).collect()
}
