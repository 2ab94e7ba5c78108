//! The error decomposition of (26), (28) and (36):
//! `θ̃ = transient + J⁽⁰⁾ + H⁽⁰⁾` and `H⁽⁰⁾ = J⁽¹⁾ + H⁽¹⁾`.

use rayon::prelude::*;
use surestep_markov::stream;

use crate::error::{Error, check_range};
use crate::means::MeanMatrix;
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

/// One coordinate of every term, then of `θ*`, so that one pass over `Ā` multiplies them all.
type Lanes = [f64; 8];

/// Replicas that advance together. They share each step size, and hide each other's latency.
const GROUP: usize = 8;

/// Every [`Term`] along one path. Each follows its own recursion, so their sum is a real check.
#[derive(Clone, Debug)]
pub struct Decomposition<'a> {
    lsa: &'a Lsa,
    terms: Vec<Lanes>,
    /// `Ā` times the terms, less `b̄` in the lane of `θ*`.
    random_parts: Vec<Lanes>,
    /// `A·J⁽⁰⁾` and `A·J⁽¹⁾`.
    mean_parts: Vec<[f64; 2]>,
}

impl<'a> Decomposition<'a> {
    /// The terms at `n = 0`, where all of the error is transient.
    pub fn new(lsa: &'a Lsa) -> Result<Self, Error> {
        let at_start = |(start, &star): (&f64, &f64)| {
            [start - star, start - star, 0.0, 0.0, 0.0, 0.0, star, 0.0]
        };
        Ok(Self {
            lsa,
            terms: lsa
                .theta0()
                .iter()
                .zip(lsa.theta_star()?)
                .map(at_start)
                .collect(),
            random_parts: vec![Lanes::default(); lsa.dimension()],
            mean_parts: vec![[0.0; 2]; lsa.dimension()],
        })
    }

    /// Takes one step with an update from a path of the same problem.
    #[inline(always)]
    pub fn advance(&mut self, step: f64, update: &Update<'_>) {
        self.multiply_by_update(update);
        self.multiply_by_mean();
        for ((terms, random), mean) in self
            .terms
            .iter_mut()
            .zip(&mut self.random_parts)
            .zip(&mut self.mean_parts)
        {
            let [error, transient, j0, h0, j1, h1, minus_noise, _] = std::mem::take(random);
            let [mean_j0, mean_j1] = std::mem::take(mean);
            let drifts = [
                error + minus_noise,
                transient,
                mean_j0 + minus_noise,
                h0 + (j0 - mean_j0),
                mean_j1 + (j0 - mean_j0),
                h1 + (j1 - mean_j1),
                0.0,
                0.0,
            ];
            add_lanes(terms, -step, &drifts);
        }
    }

    #[inline(always)]
    fn multiply_by_update(&mut self, update: &Update<'_>) {
        let Self {
            terms,
            random_parts: products,
            ..
        } = self;
        match update {
            Update::Dense { matrix, vector } => {
                for (j, lanes) in terms.iter().enumerate() {
                    for (product, &entry) in products.iter_mut().zip(matrix.col_as_slice(j)) {
                        add_lanes(product, entry, lanes);
                    }
                }
                products
                    .iter_mut()
                    .zip(*vector)
                    .for_each(|(product, entry)| product[TERMS] -= entry);
            }
            Update::RankOne {
                direction,
                observation: seen,
            } => {
                let mut gains = Lanes::default();
                gains[TERMS] = -seen.reward;
                seen.features
                    .for_each(|j, entry| add_lanes(&mut gains, entry, &terms[j]));
                if let Some(next) = seen.next_features {
                    next.for_each(|j, entry| {
                        add_lanes(&mut gains, -seen.discount * entry, &terms[j])
                    });
                }
                direction
                    .for_each(|i, entry| add_lanes(&mut products[i], seen.weight * entry, &gains));
            }
        }
    }

    #[inline(always)]
    fn multiply_by_mean(&mut self) {
        let Self {
            lsa,
            terms,
            mean_parts: products,
            ..
        } = self;
        let leading = |lanes: &Lanes| {
            [
                lanes[Term::Leading as usize],
                lanes[Term::SecondLeading as usize],
            ]
        };
        match lsa.stored_mean() {
            MeanMatrix::Dense(matrix) => {
                for (j, pair) in terms.iter().map(leading).enumerate() {
                    for (product, &entry) in products.iter_mut().zip(matrix.col_as_slice(j)) {
                        add_lanes(product, entry, &pair);
                    }
                }
            }
            MeanMatrix::Sparse(entries) => {
                for &(i, j, entry) in entries {
                    add_lanes(&mut products[i], entry, &leading(&terms[j]));
                }
            }
        }
    }

    /// The present value of a term, in the user's coordinates.
    pub fn term(&self, term: Term) -> Vec<f64> {
        self.lane(term as usize)
    }

    fn lane(&self, index: usize) -> Vec<f64> {
        self.terms.iter().map(|lanes| lanes[index]).collect()
    }

    fn norms(&self) -> [f64; TERMS] {
        std::array::from_fn(|index| {
            self.lsa
                .span()
                .recurrent_squared_norm(&self.lane(index))
                .sqrt()
        })
    }
}

#[inline(always)]
fn add_lanes<const N: usize>(sum: &mut [f64; N], scale: f64, lanes: &[f64; N]) {
    *sum = std::array::from_fn(|k| sum[k] + scale * lanes[k]);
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
    check_range(
        "the number of replicas",
        replicas as f64,
        "positive",
        replicas > 0,
    )?;
    for pair in checkpoints.windows(2) {
        check_range(
            "a checkpoint",
            pair[1] as f64,
            "at least the one before",
            pair[0] <= pair[1],
        )?;
    }
    let start = Decomposition::new(lsa)?;
    let follow = |group: Vec<usize>| {
        let begin = |&replica: &usize| {
            let mut rng = stream(seed, replica as u64);
            (lsa.source().path(&mut rng), rng, start.clone(), Vec::new())
        };
        let (mut members, mut done): (Vec<_>, _) = (group.iter().map(begin).collect(), 0);
        for &checkpoint in checkpoints {
            pulp::Arch::new().dispatch(
                #[inline(always)]
                || {
                    for step in (done..checkpoint).map(|n| schedule.step(n + 1)) {
                        for (path, rng, parts, _) in &mut members {
                            parts.advance(step, &path.advance(rng));
                        }
                    }
                },
            );
            done = checkpoint;
            members
                .iter_mut()
                .for_each(|(.., parts, norms)| norms.push(parts.norms()));
        }
        members.into_iter().map(|(.., norms)| norms)
    };
    let paths: Vec<_> = (0..replicas)
        .into_par_iter()
        .chunks(GROUP)
        .flat_map_iter(follow)
        .collect();
    let gather = |(index, &steps): (usize, &u64)| TermNorms {
        steps,
        replicas: paths.iter().map(|path| path[index]).collect(),
    };
    Ok(checkpoints.iter().enumerate().map(gather).collect())
}
