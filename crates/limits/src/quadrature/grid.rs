//! A Gaussian state of one or two coordinates as a finite chain on a lattice.

use surestep_linalg::{Cholesky, Matrix, dot};
use surestep_markov::GaussianAutoregression;
use surestep_particles::Factors;
use surestep_sa::source::GaussianTd;
use surestep_sa::{Observation, Row, Source};

/// An algorithm without memory on an autoregression of one or two coordinates.
pub(super) struct SmallState {
    kernel: GaussianAutoregression,
    /// `None` for a filter, whose window is the new sample and then the state.
    td: Option<GaussianTd>,
    dimension: usize,
}

/// The points within some deviations of the mean, and the moves among them.
pub(super) struct Grid {
    pub states: usize,
    /// Each move, with its probability times `√(π(from)/π(to))`. That factor leaves the spectrum alone,
    /// and keeps the moments from far states within the range of `f64`.
    pub moves: Vec<(u32, u32, f64)>,
    /// The features of each state, or for a filter the window of each move.
    features: Vec<f64>,
    dimension: usize,
    /// `None` for a filter.
    discount: Option<f64>,
}

impl Grid {
    /// The datum of the move with this index.
    pub fn observation(&self, index: usize) -> Observation<'_> {
        let row = |row: usize| Row::Dense(&self.features[row * self.dimension..][..self.dimension]);
        let (from, to, _) = self.moves[index];
        match self.discount {
            Some(discount) => {
                Observation::transition(row(from as usize), 0.0, Some(row(to as usize)), discount)
            }
            None => Observation::regression(row(index), 0.0),
        }
    }
}

/// Where the points lie, and how far a move can go.
pub(super) struct Lattice {
    spacings: [f64; 2],
    /// The points on either side of 0 along each coordinate.
    counts: [i64; 2],
    /// The deviation of each coordinate's innovation, given the one before.
    deviations: [f64; 2],
    /// The deviations of the state, and of an innovation, that are covered.
    reach: f64,
    width: f64,
    /// About how many moves there are.
    pub moves: f64,
}

impl SmallState {
    pub fn of(source: &Source) -> Option<Self> {
        let factors = Factors::new(source);
        let reads_rewards =
            (source.rule()).is_some_and(|rule| rule.program().has_reward_in_factors());
        if factors.memory_size() > 0 || factors.period() > 1 || reads_rewards {
            return None;
        }
        let source = source.data();
        let dimension = source.dimension();
        let td = source.sampler().gaussian_td().cloned();
        let kernel = match (source, &td) {
            // NLMS's weight is too sharp near a silent window.
            (Source::Signal(signal), _) if signal.epsilon().is_none() && dimension <= 3 => {
                let input = signal.autoregression()?;
                let mut ar = input.coefficients().to_vec();
                ar.resize(ar.len().max(dimension - 1).max(1), 0.0);
                GaussianAutoregression::companion(
                    ar.get(..ar.len().min(2)).filter(|_| ar.len() <= 2)?,
                    input.variance(),
                )
                .ok()?
            }
            (_, Some(td)) if td.kernel.dimension() <= 2 => td.kernel.clone(),
            _ => return None,
        };
        Some(Self {
            kernel,
            td,
            dimension,
        })
    }

    /// The lattice that is `finer` times as wide and as fine as the first. A coordinate without noise
    /// must be the last value of the other, so that it lands on the lattice.
    pub fn lattice(&self, finer: f64) -> Option<Lattice> {
        let noise = padded(self.kernel.noise_covariance());
        let spread = padded(self.kernel.stationary_covariance());
        let first = noise[0][0].sqrt();
        let second = (noise[1][1] - noise[1][0].powi(2) / noise[0][0])
            .max(0.0)
            .sqrt();
        let is_delay = noise[1][1] == 0.0 && padded(self.kernel.transition())[1] == [1.0, 0.0];
        if first == 0.0 || (self.kernel.dimension() == 2 && second == 0.0 && !is_delay) {
            return None;
        }
        // The burst that sets the limit holds the state at about 2.3·√(degree·memory) deviations.
        let degree = self.td.as_ref().map_or(1.0, |td| td.degree.max(1.0));
        let pole = self.kernel.spectral_radius();
        let reach = finer * (4.0 + 3.0 * (degree * (1.0 + pole) / (1.0 - pole)).sqrt());
        let width = 6.0 + 3.0 * degree.sqrt();
        let spacings = [first, if second > 0.0 { second } else { first }].map(|size| size / finer);
        let counts = [0, 1].map(|i| (reach * spread[i][i].sqrt() / spacings[i]).floor());
        let fan = (2.0 * width * finer).powi(1 + i32::from(second > 0.0));
        Some(Lattice {
            spacings,
            counts: counts.map(|count| count as i64),
            deviations: [first, second],
            reach,
            width,
            moves: (2.0 * counts[0] + 1.0) * (2.0 * counts[1] + 1.0) * fan,
        })
    }

    pub fn grid(&self, lattice: &Lattice) -> Option<Grid> {
        let n = self.kernel.dimension();
        let [along, across] = lattice.counts;
        let cells = || (-along..=along).flat_map(|i| (-across..=across).map(move |j| [i, j]));
        let point = |cell: [i64; 2]| [0, 1].map(|i| cell[i] as f64 * lattice.spacings[i]);
        let precision = Cholesky::new(self.kernel.stationary_covariance()).ok()?;
        let precision = padded(
            precision
                .solve_matrix(Matrix::identity(n, n).as_ref())
                .as_ref(),
        );
        let distance = |x: [f64; 2]| dot(&x, &precision.map(|row| dot(&row, &x)));

        let mut numbers = Vec::new();
        let mut inside = Vec::new();
        let mut features = Vec::new();
        for cell in cells() {
            let squared = distance(point(cell));
            let is_inside = squared <= lattice.reach.powi(2);
            numbers.push(is_inside.then_some(inside.len()));
            if is_inside {
                inside.push((cell, squared));
                if let Some(td) = &self.td {
                    features.resize(inside.len() * self.dimension, 0.0);
                    (td.features)(
                        &point(cell)[..n],
                        &mut features[(inside.len() - 1) * self.dimension..],
                    );
                }
            }
        }
        let number = |[i, j]: [i64; 2]| {
            let is_in_box = i.abs() <= along && j.abs() <= across;
            is_in_box.then(|| numbers[((i + along) * (2 * across + 1) + j + across) as usize])?
        };

        let transition = padded(self.kernel.transition());
        let noise = padded(self.kernel.noise_covariance());
        let mut grid = Grid {
            states: inside.len(),
            moves: Vec::new(),
            features,
            dimension: self.dimension,
            discount: self.td.as_ref().map(|td| td.discount),
        };
        for (from, &(cell, squared)) in inside.iter().enumerate() {
            let x = point(cell);
            let mean = transition.map(|row| dot(&row, &x));
            for (i, first_share) in lattice.spread(0, mean[0]) {
                let surprise = i as f64 * lattice.spacings[0] - mean[0];
                for (j, second_share) in
                    lattice.spread(1, mean[1] + noise[1][0] / noise[0][0] * surprise)
                {
                    let Some(to) = number([i, j]) else { continue };
                    let weight =
                        first_share * second_share * (0.25 * (inside[to].1 - squared)).exp();
                    grid.moves.push((from as u32, to as u32, weight));
                    if self.td.is_none() {
                        let window = [point([i, j])[0], x[0], x[1]];
                        grid.features.extend(&window[..self.dimension]);
                    }
                }
            }
        }
        Some(grid)
    }
}

impl Lattice {
    /// The cells that one coordinate can move to from around `mean`, and their probabilities.
    fn spread(&self, coordinate: usize, mean: f64) -> impl Iterator<Item = (i64, f64)> {
        let centre = mean / self.spacings[coordinate];
        let deviation = self.deviations[coordinate] / self.spacings[coordinate];
        let half = (self.width * deviation).round() as i64;
        let cells = centre.round() as i64 - half..=centre.round() as i64 + half;
        let density = move |cell: i64| match half {
            0 => 1.0,
            _ => (-0.5 * ((cell as f64 - centre) / deviation).powi(2)).exp(),
        };
        let total: f64 = cells.clone().map(density).sum();
        cells.map(move |cell| (cell, density(cell) / total))
    }
}

/// A matrix of one or two rows as one of two.
fn padded(matrix: surestep_linalg::MatRef<'_, f64>) -> [[f64; 2]; 2] {
    let n = matrix.nrows();
    [0, 1].map(|i| [0, 1].map(|j| if i < n && j < n { matrix[(i, j)] } else { 0.0 }))
}
