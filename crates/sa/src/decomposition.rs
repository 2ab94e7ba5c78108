//! The error decomposition of (26), (28) and (36):
//! `θ̃ = transient + J⁽⁰⁾ + H⁽⁰⁾` and `H⁽⁰⁾ = J⁽¹⁾ + H⁽¹⁾`.

use rayon::prelude::*;
use surestep_markov::stream;
use surestep_simd::{Lanes, vectorised};

use crate::Error;
use crate::check::{check_count, check_range};
use crate::source::{BundledUpdate, UpdateLanes};
use crate::{Estimate, Lsa, Schedule, Update};

/// The error or one of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    /// `θ̃_n = θ_n − θ*`.
    Error,
    /// `Γ_{1:n}·θ̃_0` of (26): what is left of the start.
    Transient,
    /// `J⁽⁰⁾` of (28): the noise, filtered by the mean `A`. It leads, at order `√α`.
    Leading,
    /// `H⁽⁰⁾` of (28): all else, of order `α`.
    Remainder,
    /// `J⁽¹⁾` of (36): the leading part of the remainder.
    SecondLeading,
    /// `H⁽¹⁾` of (36).
    SecondRemainder,
}

const TERMS: usize = 6;

/// Every [`Term`] along one path. Each follows its own recursion, so their sum is a real check.
#[derive(Clone, Debug)]
pub struct Decomposition<'a> {
    terms: Terms<'a>,
    lanes: UpdateLanes,
}

impl<'a> Decomposition<'a> {
    /// The terms at `n = 0`, where all of the error is transient.
    pub fn new(lsa: &'a Lsa) -> Result<Self, Error> {
        Ok(Self {
            terms: Terms::new(lsa)?,
            lanes: UpdateLanes::new(lsa.dimension()),
        })
    }

    /// Takes one step with an update from a path of the same problem.
    pub fn advance(&mut self, step: f64, update: &Update<'_>) {
        self.lanes.put(0, update);
        self.terms.advance(step, self.lanes.take());
    }

    /// The present value of a term, in the user's coordinates.
    pub fn term(&self, term: Term) -> Vec<f64> {
        self.terms.value(term as usize, 0)
    }
}

/// One coordinate of every term and then of `θ*`, so that one pass over `Ā` multiplies them all.
type Coordinate = [Lanes; TERMS + 1];

/// The terms of a path in each lane.
#[derive(Clone, Debug)]
struct Terms<'a> {
    lsa: &'a Lsa,
    values: Vec<Coordinate>,
    /// A dense `Ā` times the values, less `b̄` in the place of `θ*`.
    products: Vec<Coordinate>,
    /// `J⁽⁰⁾` and `J⁽¹⁾` again, and `A` times each.
    leading: [Vec<Lanes>; 2],
    mean_products: [Vec<Lanes>; 2],
}

impl<'a> Terms<'a> {
    fn new(lsa: &'a Lsa) -> Result<Self, Error> {
        lsa.source().require_plain()?;
        let at_start = |(start, &star): (&f64, &f64)| {
            [start - star, start - star, 0.0, 0.0, 0.0, 0.0, star].map(Lanes::from)
        };
        let zeros = || [(); 2].map(|()| vec![Lanes::default(); lsa.dimension()]);
        Ok(Self {
            lsa,
            values: lsa
                .theta0()
                .iter()
                .zip(lsa.theta_star()?)
                .map(at_start)
                .collect(),
            products: Vec::new(),
            leading: zeros(),
            mean_products: zeros(),
        })
    }

    fn advance(&mut self, step: f64, update: BundledUpdate<'_>) {
        vectorised(
            #[inline(always)]
            || {
                for (term, product) in self.leading.iter().zip(&mut self.mean_products) {
                    self.lsa.stored_mean().add_product(1.0, term, product);
                }
                let d = self.values.len();
                match update {
                    BundledUpdate::RankOne {
                        direction,
                        regressor,
                        reward,
                    } => {
                        let gains = self.residuals(regressor.iter(), *reward);
                        for (i, &scale) in direction.iter().enumerate() {
                            let mut products = gains;
                            for product in &mut products {
                                *product = *product * scale;
                            }
                            self.move_coordinate(i, step, products);
                        }
                    }
                    BundledUpdate::Dense(columns) => {
                        self.products.clear();
                        for (i, &target) in columns[d * d..].iter().enumerate() {
                            let products = self.residuals(columns[i..].iter().step_by(d), target);
                            self.products.push(products);
                        }
                        for i in 0..d {
                            self.move_coordinate(i, step, self.products[i]);
                        }
                    }
                }
            },
        );
    }

    /// A row times each term, and times `θ*` less the `target`.
    #[inline(always)]
    fn residuals<'r>(&self, row: impl Iterator<Item = &'r Lanes>, target: Lanes) -> Coordinate {
        let mut sums = [Lanes::default(); TERMS + 1];
        sums[TERMS] = sums[TERMS] - target;
        for (values, &entry) in self.values.iter().zip(row) {
            for (sum, &value) in sums.iter_mut().zip(values) {
                *sum = *sum + entry * value;
            }
        }
        sums
    }

    #[inline(always)]
    fn move_coordinate(&mut self, i: usize, step: f64, products: Coordinate) {
        let [error, transient, j0, h0, j1, h1, minus_noise] = products;
        let mean_j0 = std::mem::take(&mut self.mean_products[0][i]);
        let mean_j1 = std::mem::take(&mut self.mean_products[1][i]);
        let values = &mut self.values[i];
        let mut descend = |term: Term, drift: Lanes| {
            values[term as usize] = values[term as usize] - drift * step;
            values[term as usize]
        };
        descend(Term::Error, error + minus_noise);
        descend(Term::Transient, transient);
        self.leading[0][i] = descend(Term::Leading, mean_j0 + minus_noise);
        descend(Term::Remainder, h0 + (j0 - mean_j0));
        self.leading[1][i] = descend(Term::SecondLeading, mean_j1 + (j0 - mean_j0));
        descend(Term::SecondRemainder, h1 + (j1 - mean_j1));
    }

    fn value(&self, term: usize, lane: usize) -> Vec<f64> {
        self.values
            .iter()
            .map(|values| values[term].0[lane])
            .collect()
    }

    fn norms(&self, lane: usize) -> [f64; TERMS] {
        std::array::from_fn(|term| {
            self.lsa
                .span()
                .recurrent_squared_norm(&self.value(term, lane))
                .sqrt()
        })
    }
}

/// The norm of every [`Term`] after one number of steps, on independent replicas.
#[derive(Clone, Debug)]
pub struct TermNorms {
    steps: u64,
    replicas: Vec<[f64; TERMS]>,
}

impl TermNorms {
    /// The number of steps, `n`.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The norm of a term on each replica.
    pub fn samples(&self, term: Term) -> impl Iterator<Item = f64> + '_ {
        self.replicas.iter().map(move |norms| norms[term as usize])
    }

    /// `E^(1/p)‖term‖^p`, for any `p ≥ 1`. The interval needs a finite moment of order `2p`.
    pub fn lp_norm(&self, term: Term, p: f64) -> Result<Estimate, Error> {
        check_range("the order p", p, "at least 1", p >= 1.0)?;
        if !self.samples(term).all(f64::is_finite) {
            return Ok(Estimate {
                value: f64::INFINITY,
                lower: 0.0,
                upper: f64::INFINITY,
            });
        }
        // Scaled by the largest sample, so that a high power cannot overflow.
        let largest = self.samples(term).fold(f64::MIN_POSITIVE, f64::max);
        let powers: Vec<f64> = self
            .samples(term)
            .map(|norm| (norm / largest).powf(p))
            .collect();
        Ok(Estimate::of_mean(&powers).map(|moment| largest * moment.max(0.0).powf(p.recip())))
    }
}

/// Follows `replicas` paths, and gives the norms of the terms after each of the ascending
/// `checkpoints`. The result depends on the seed, but not on the number of threads.
pub fn term_norms(
    lsa: &Lsa,
    schedule: &Schedule,
    checkpoints: &[u64],
    replicas: usize,
    seed: u64,
) -> Result<Vec<TermNorms>, Error> {
    check_count("the number of replicas", replicas)?;
    for pair in checkpoints.windows(2) {
        check_range(
            "a checkpoint",
            pair[1] as f64,
            "at least the one before",
            pair[0] <= pair[1],
        )?;
    }
    let start = Terms::new(lsa)?;
    let follow = |group: Vec<usize>| {
        let rngs = group.iter().map(|&replica| stream(seed, replica as u64));
        let mut bundle = lsa.source().bundle(rngs.collect());
        let mut terms = start.clone();
        let mut paths = vec![Vec::new(); group.len()];
        let mut done = 0;
        for &checkpoint in checkpoints {
            for n in done..checkpoint {
                terms.advance(schedule.step(n + 1), bundle.advance());
            }
            done = checkpoint;
            for (lane, norms) in paths.iter_mut().enumerate() {
                norms.push(terms.norms(lane));
            }
        }
        paths
    };
    let paths: Vec<_> = (0..replicas)
        .into_par_iter()
        .chunks(Lanes::COUNT)
        .flat_map_iter(follow)
        .collect();
    let gather = |(index, &steps): (usize, &u64)| TermNorms {
        steps,
        replicas: paths.iter().map(|path| path[index]).collect(),
    };
    Ok(checkpoints.iter().enumerate().map(gather).collect())
}
