//! The error decomposition of (26), (28) and (36):
//! `θ̃ = transient + J⁽⁰⁾ + H⁽⁰⁾` and `H⁽⁰⁾ = J⁽¹⁾ + H⁽¹⁾`.

use rayon::prelude::*;
use surestep_markov::stream;

use crate::error::{Error, check_range};
use crate::{Estimate, Lsa, Row, Schedule, Update};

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
    lsa: &'a Lsa,
    theta_star: &'a [f64],
    terms: [Vec<f64>; TERMS],
    noise: Vec<f64>,
    mean_part: Vec<f64>,
    fluctuation: Vec<f64>,
    scratch: Vec<f64>,
}

impl<'a> Decomposition<'a> {
    /// The terms at `n = 0`, where all of the error is transient.
    pub fn new(lsa: &'a Lsa) -> Result<Self, Error> {
        let theta_star = lsa.theta_star()?;
        let zeros = || vec![0.0; lsa.dimension()];
        let mut terms = std::array::from_fn(|_| zeros());
        let error: Vec<f64> = lsa
            .theta0()
            .iter()
            .zip(theta_star)
            .map(|(start, star)| start - star)
            .collect();
        terms[Term::Transient as usize].clone_from(&error);
        terms[Term::Error as usize] = error;
        Ok(Self {
            lsa,
            theta_star,
            terms,
            noise: zeros(),
            mean_part: zeros(),
            fluctuation: zeros(),
            scratch: zeros(),
        })
    }

    /// Takes one step with an update from a path of the same problem.
    pub fn advance(&mut self, step: f64, update: &Update<'_>) {
        let Self {
            lsa,
            theta_star,
            terms,
            noise,
            mean_part,
            fluctuation,
            scratch,
        } = self;
        let [
            error,
            transient,
            leading,
            remainder,
            second_leading,
            second_remainder,
        ] = terms;
        noise.fill(0.0);
        update.add_drift(step, 1.0, theta_star, noise);
        for term in [&mut *error, transient, remainder, second_remainder] {
            update.contract(step, term, scratch);
        }
        Row::Dense(noise).add_to(1.0, error);
        // Moves J to (I − αA)·J, and leaves −α·Ã·J in `fluctuation`.
        let mut filter = |term: &mut [f64], fluctuation: &mut [f64]| {
            mean_part.fill(0.0);
            lsa.add_mean_product(step, term, mean_part);
            fluctuation.copy_from_slice(mean_part);
            update.add_drift(step, 0.0, term, fluctuation);
            Row::Dense(mean_part).add_to(-1.0, term);
        };
        filter(second_leading, fluctuation);
        Row::Dense(fluctuation).add_to(1.0, second_remainder);
        filter(leading, fluctuation);
        Row::Dense(fluctuation).add_to(1.0, remainder);
        Row::Dense(fluctuation).add_to(1.0, second_leading);
        Row::Dense(noise).add_to(1.0, leading);
    }

    /// The present value of a term, in the user's coordinates.
    pub fn term(&self, term: Term) -> &[f64] {
        &self.terms[term as usize]
    }

    fn norms(&self) -> [f64; TERMS] {
        self.terms
            .each_ref()
            .map(|term| self.lsa.span().recurrent_squared_norm(term).sqrt())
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
    let follow = |replica: usize| {
        let mut rng = stream(seed, replica as u64);
        let (mut path, mut parts, mut done) = (lsa.source().path(&mut rng), start.clone(), 0);
        let reach = |&checkpoint: &u64| {
            for n in done..checkpoint {
                parts.advance(schedule.step(n + 1), &path.advance(&mut rng));
            }
            done = checkpoint;
            parts.norms()
        };
        checkpoints.iter().map(reach).collect::<Vec<_>>()
    };
    let paths: Vec<_> = (0..replicas).into_par_iter().map(follow).collect();
    let gather = |(index, &steps): (usize, &u64)| TermNorms {
        steps,
        replicas: paths.iter().map(|path| path[index]).collect(),
    };
    Ok(checkpoints.iter().enumerate().map(gather).collect())
}
