//! The mean-square limit of a small Gaussian state, on grids that grow until it stops moving.
//!
//! A step is stable if and only if `X − L_α·X = I` has a solution that is positive definite at every
//! state. The solver of finite chains cannot take these grids, whose far states have probabilities
//! like `e^−50000`. But a move goes only to nearby states, so elimination within a band is cheap.

mod grid;

use surestep_linalg::{Cholesky, KrylovOptions, MatRef, dot, gmres};
use surestep_particles::Factors;
use surestep_sa::{Row, Source};

use self::grid::{Grid, SmallState};
use crate::budget::Budget;
use crate::search::{Search, Verdict};
use crate::sizes::rule_work;
use crate::{Bracket, Stable, Unstable};

/// The factor by which each grid is wider and finer than the last.
const REFINEMENT: f64 = 1.2;
const GRIDS: i32 = 5;
/// The limit has stopped moving once the next grid has it within this factor.
const SETTLED: f64 = 1.002;
/// The work of a move in building a grid, and the probes that the first two grids are worth.
const MOVE_WORK: f64 = 200.0;
const PROBES: f64 = 14.0;
const ITERATIONS: usize = 150;

/// The limit, searched from the step `start`, unless the state is too large or the budget ends first.
pub(crate) fn mean_square(source: &Source, start: f64, budget: &Budget) -> Option<Bracket> {
    let state = SmallState::of(source)?;
    let d = Factors::new(source).dimension();
    let reserve = 0.25 * budget.left();
    let block = (d * (d + 1) / 2).pow(2) as f64;
    let mut search = Search {
        start,
        stride: 1.01,
        resolution: 1.0005,
    };
    let mut last = f64::NAN;
    for level in 0..GRIDS {
        let lattice = state.lattice(REFINEMENT.powi(level))?;
        let least = lattice.moves * (MOVE_WORK + PROBES * 10.0 * block);
        budget
            .afford(0.7, least, lattice.moves * 24.0 * (block + 2.0))
            .ok()?;
        let grid = state.grid(&lattice)?;
        budget.spend(lattice.moves * MOVE_WORK);
        let equation = Equation::new(&grid, source);
        if level == 0 {
            budget
                .afford(0.7, PROBES * equation.usual_work(), 0.0)
                .ok()?;
        }
        let found = search.run(|step| match budget.left() > reserve {
            true => equation.probe(step, budget),
            false => Verdict::Spent,
        });
        if found.unstable > search.resolution * found.stable {
            return None;
        }
        if found.stable < last && last < found.unstable {
            let upper = Bracket::unstable(found.unstable, Unstable::Quadrature);
            let lower = Bracket::stable(found.stable, Stable::Quadrature);
            return Some(lower.join(upper).join(Bracket::estimated(last)));
        }
        last = found.middle()?;
        search = Search {
            start: last / SETTLED,
            stride: SETTLED * SETTLED,
            resolution: SETTLED.powf(2.01),
        };
    }
    None
}

/// `X − L_α·X = I` on a grid. The unknowns of a state are the entries of `X` on and above its diagonal.
struct Equation<'a> {
    grid: &'a Grid,
    source: &'a Source,
    dimension: usize,
    pairs: Vec<(usize, usize)>,
    /// How far from the diagonal the entries lie, unless elimination is costlier than iteration.
    band: Option<usize>,
}

impl<'a> Equation<'a> {
    fn new(grid: &'a Grid, source: &'a Source) -> Self {
        let dimension = Factors::new(source).dimension();
        let pairs: Vec<_> = (0..dimension)
            .flat_map(|j| (0..=j).map(move |i| (i, j)))
            .collect();
        let farthest = grid
            .moves
            .iter()
            .map(|&(from, to, _)| from.abs_diff(to))
            .max();
        let band = (farthest.unwrap_or(0) as usize + 1) * pairs.len();
        let mut equation = Self {
            grid,
            source,
            dimension,
            pairs,
            band: Some(band),
        };
        if equation.elimination_work() > 3.0 * ITERATIONS as f64 * equation.iteration_work() {
            equation.band = None;
        }
        equation
    }

    fn unknowns(&self) -> usize {
        self.grid.states * self.pairs.len()
    }

    fn iteration_work(&self) -> f64 {
        (self.grid.moves.len() * (15 + 3 * self.pairs.len().pow(2))) as f64
    }

    fn elimination_work(&self) -> f64 {
        self.band
            .map_or(0.0, |band| (self.unknowns() * band * (band + 40)) as f64)
    }

    fn usual_work(&self) -> f64 {
        let iterations = if self.band.is_some() { 7.0 } else { 60.0 };
        self.elimination_work() + iterations * self.iteration_work()
    }

    /// For each move, its weight times the map `X ↦ MᵀXM`, by rows.
    fn blocks(&self, step: f64) -> Vec<f64> {
        let d = self.dimension;
        let mut blocks = Vec::with_capacity(self.grid.moves.len() * self.pairs.len().pow(2));
        let mut factors = Factors::new(self.source);
        let mut memory = factors.empty_memory();
        let mut columns = vec![0.0; d * d];
        for (index, &(.., weight)) in self.grid.moves.iter().enumerate() {
            let observation = self.grid.observation(index);
            for (j, column) in columns.chunks_exact_mut(d).enumerate() {
                column.fill(0.0);
                column[j] = 1.0;
                factors.apply(step, &mut memory, column, |steps| {
                    steps.observe(observation)
                });
            }
            let factor = |i: usize, j: usize| columns[j * d + i];
            for &(i, j) in &self.pairs {
                blocks.extend(self.pairs.iter().map(|&(k, l)| {
                    let mirrored = f64::from(k != l) * factor(l, i) * factor(k, j);
                    weight * (factor(k, i) * factor(l, j) + mirrored)
                }));
            }
        }
        blocks
    }

    fn probe(&self, step: f64, budget: &Budget) -> Verdict {
        let m = self.pairs.len();
        let blocks = self.blocks(step);
        // Each row of a block, with the unknown that it belongs to and the first that it reads.
        let rows = || {
            let moves = self.grid.moves.iter().zip(blocks.chunks_exact(m * m));
            moves.flat_map(|(&(from, to, _), block)| {
                let rows = block.chunks_exact(m).enumerate();
                rows.map(move |(row, entries)| (from as usize * m + row, to as usize * m, entries))
            })
        };
        let mut operator = |x: &[f64], out: &mut [f64]| {
            out.copy_from_slice(x);
            rows().for_each(|(row, column, entries)| {
                out[row] -= entries
                    .iter()
                    .zip(&x[column..])
                    .map(|(a, x)| a * x)
                    .sum::<f64>();
            });
        };
        let factors = self
            .band
            .map(|band| Banded::factor(self.unknowns(), band, rows()));
        let mut preconditioner = |x: &[f64], out: &mut [f64]| {
            out.copy_from_slice(x);
            factors.iter().for_each(|factors| factors.solve(out));
        };
        let unit = self.pairs.iter().map(|(i, j)| f64::from(i == j));
        let rhs = unit.collect::<Vec<f64>>().repeat(self.grid.states);
        let most = if self.band.is_some() { 5 } else { ITERATIONS };
        let options = KrylovOptions {
            tolerance: 1e-4 / (rhs.len() as f64).sqrt(),
            max_iterations: most,
            restart: most,
        };
        let mut solution = vec![0.0; rhs.len()];
        let report = gmres(
            &mut operator,
            &mut preconditioner,
            &rhs,
            &mut solution,
            &options,
        );
        let iterations = report.as_ref().map_or(most, |report| report.iterations);
        let overlaps = (2 * iterations * iterations * rhs.len()) as f64;
        let reading = (self.grid.moves.len() * self.dimension) as f64 * rule_work(self.source);
        budget.spend(
            reading
                + self.elimination_work()
                + (6 + iterations) as f64 * self.iteration_work()
                + overlaps,
        );
        // Any residual below the right-hand side leaves the verdict as it is.
        if !report.is_ok_and(|report| report.residual < 0.3) {
            return Verdict::Unknown;
        }
        let d = self.dimension;
        let mut matrix = vec![0.0; d * d];
        Verdict::unstable_if(solution.chunks_exact(m).any(|entries| {
            for (&(i, j), &entry) in self.pairs.iter().zip(entries) {
                (matrix[i * d + j], matrix[j * d + i]) = (entry, entry);
            }
            Cholesky::new(MatRef::from_column_major_slice(&matrix, d, d)).is_err()
        }))
    }
}

/// The LU factors of a banded matrix, without pivoting. Each row holds `band` entries on either side
/// of its diagonal.
struct Banded {
    entries: Vec<f64>,
    band: usize,
}

impl Banded {
    /// Factors `I` less the `pieces`, each a row, a first column and the entries from there.
    fn factor<'a>(
        size: usize,
        band: usize,
        pieces: impl Iterator<Item = (usize, usize, &'a [f64])>,
    ) -> Self {
        let width = 2 * band + 1;
        let mut entries = vec![0.0; size * width];
        entries
            .iter_mut()
            .skip(band)
            .step_by(width)
            .for_each(|entry| *entry = 1.0);
        pieces.for_each(|(row, column, piece)| {
            Row::Dense(piece).add_to(-1.0, &mut entries[row * width + band + column - row..]);
        });
        for pivot in 0..size {
            let (above, below) = entries.split_at_mut((pivot + 1) * width);
            let upper = &above[pivot * width + band..];
            for (row, start) in below.chunks_exact_mut(width).zip((0..band).rev()) {
                if row[start] != 0.0 {
                    row[start] /= upper[0];
                    Row::Dense(&upper[1..]).add_to(-row[start], &mut row[start + 1..]);
                }
            }
        }
        Self { entries, band }
    }

    fn solve(&self, x: &mut [f64]) {
        let rows = || self.entries.chunks_exact(2 * self.band + 1).enumerate();
        for (i, row) in rows() {
            let count = i.min(self.band);
            x[i] -= dot(&row[self.band - count..self.band], &x[i - count..i]);
        }
        for (i, row) in rows().rev() {
            let count = (x.len() - 1 - i).min(self.band);
            x[i] =
                (x[i] - dot(&row[self.band + 1..][..count], &x[i + 1..][..count])) / row[self.band];
        }
    }
}
