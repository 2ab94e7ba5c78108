//! The entry point, which says which limits to find and at what cost.

use std::sync::atomic::{AtomicBool, Ordering};

use surestep_moments::limits::WORK_PER_SECOND;
use surestep_sa::check::check_positive;
use surestep_sa::{EdgeModel, Lsa, MAX_DENSE_DIMENSION, Source};

use crate::budget::Budget;
use crate::limit_search::LimitSearch;
use crate::{
    Bracket, Cause, Error, Limit, Limits, Method, Note, Obstacle, Unstable, exact, proofs, rescale,
    runaway,
};

/// Which limits to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wanted {
    /// The limit of the mean.
    pub mean: bool,
    /// The mean-square limit.
    pub mean_square: bool,
    /// The mean-square limit with its certificate.
    pub certificate: bool,
    /// The fourth-moment limit.
    pub fourth_moment: bool,
    /// The almost-sure limit.
    pub almost_sure: bool,
    /// The limit for independent data.
    pub independent: bool,
}

impl Wanted {
    /// Everything.
    pub const ALL: Self = Self::every(true);
    /// Nothing, as a base to add to.
    pub const NONE: Self = Self::every(false);
    /// The mean-square limit alone, with no certificate.
    pub const MEAN_SQUARE: Self = Self {
        mean_square: true,
        ..Self::NONE
    };

    const fn every(on: bool) -> Self {
        Self {
            mean: on,
            mean_square: on,
            certificate: on,
            fourth_moment: on,
            almost_sure: on,
            independent: on,
        }
    }

    fn includes(self, limit: Limit) -> bool {
        match limit {
            Limit::MeanSquare => self.mean_square || self.certificate,
            Limit::Mean => self.mean,
            Limit::FourthMoment => self.fourth_moment,
            Limit::AlmostSure => self.almost_sure,
            Limit::Independent => self.independent,
        }
    }
}

/// Finds the limits of one problem. By default it finds all of them, in ten seconds of one core at most.
#[derive(Clone, Copy)]
#[must_use]
pub struct Finder<'a> {
    source: &'a Source,
    lsa: Option<&'a Lsa>,
    model: Option<&'a EdgeModel>,
    wanted: Wanted,
    seconds: f64,
    seed: u64,
    solves: bool,
    progress: &'a (dyn Fn(Limit, f64) + Sync),
    cancel: Option<&'a AtomicBool>,
}

impl<'a> Finder<'a> {
    /// For a problem with its means, on which every method can be used.
    pub fn new(lsa: &'a Lsa) -> Self {
        Self {
            lsa: Some(lsa),
            ..Self::of_source(lsa.source())
        }
    }

    /// For data alone, with no `d × d` mean: proofs, witnesses, quadrature and particles.
    ///
    /// The mean is taken to be Hurwitz. The limits of the mean and for independent data are missing.
    pub fn of_source(source: &'a Source) -> Self {
        Self {
            source,
            lsa: None,
            model: None,
            wanted: Wanted::ALL,
            seconds: 10.0,
            seed: 0,
            solves: true,
            progress: &|_, _| (),
            cancel: None,
        }
    }

    /// The limits to find.
    pub fn wanted(self, wanted: Wanted) -> Self {
        Self { wanted, ..self }
    }

    /// The budget in seconds of one core, for all limits together and the mean square first.
    ///
    /// Work is counted from sizes, so a result is the same on every machine. A few passes over the
    /// data are made whatever the budget.
    pub fn seconds(self, seconds: f64) -> Self {
        Self { seconds, ..self }
    }

    /// The seed of all that is simulated.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The problem's [`Lsa::edge_model`], where the caller has built it already.
    pub fn model(self, model: &'a EdgeModel) -> Self {
        Self {
            model: Some(model),
            ..self
        }
    }

    /// Treats the problem as too large for any exact solve, to test the other methods.
    pub fn without_solves(self) -> Self {
        Self {
            solves: false,
            ..self
        }
    }

    /// Tells `progress` the limit being worked on, and the share of its budget that is spent.
    pub fn progress(self, progress: &'a (dyn Fn(Limit, f64) + Sync)) -> Self {
        Self { progress, ..self }
    }

    /// Stops with [`Error::Cancelled`] soon after `flag` is set.
    pub fn cancel(self, flag: &'a AtomicBool) -> Self {
        Self {
            cancel: Some(flag),
            ..self
        }
    }

    /// Why no step is stable for ever, if that is so.
    ///
    /// # Errors
    /// The eigenvalues of `A` cannot be computed.
    pub fn obstacle(&self) -> Result<Option<Obstacle>, Error> {
        if let Some(lsa) = self.lsa {
            let mut found = in_the_mean(lsa)?;
            // An eigenvalue that cannot be told from zero may only belong to a tiny feature.
            let is_zero = Obstacle::NotHurwitz {
                least_real_part: 0.0,
            };
            if lsa.theta_star().is_ok()
                && [Some(Obstacle::Singular), Some(is_zero)].contains(&found)
                && let Some(enlarged) = rescale::enlarged(lsa, rescale::FLOORS[0])
            {
                found = in_the_mean(&enlarged)?;
            }
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(runaway::obstacle(self.source))
    }

    /// The limits: proved or exact where the budget allows, and otherwise bracketed.
    ///
    /// # Errors
    /// The budget is not positive, the eigenvalues of `A` cannot be computed, or the search is
    /// cancelled. A limit that cannot be found is `None`, with a [`Note`].
    pub fn find(&self) -> Result<Limits, Error> {
        check_positive("the budget", self.seconds).map_err(surestep_moments::Error::from)?;
        let obstacle = self.obstacle()?;
        let lsa = self.lsa.filter(|_| self.solves && obstacle.is_none());
        let [Some(enlarged), Some(check)] =
            rescale::FLOORS.map(|floor| rescale::enlarged(lsa?, floor))
        else {
            return self.search(obstacle);
        };
        let search = |lsa: &Lsa, wanted: Wanted, share: f64| {
            let finder = Finder {
                source: lsa.source(),
                lsa: Some(lsa),
                model: None,
                ..*self
            };
            finder
                .wanted(wanted)
                .seconds(share * self.seconds)
                .search(None)
        };
        let solved = |limits: &Limits| {
            limits
                .mean_square
                .filter(|limit| limit.method() != Method::Estimate)
        };
        let mut share = 0.7;
        if let Some(rough) = solved(&search(&check, Wanted::MEAN_SQUARE, 0.3)?) {
            let wanted = Wanted {
                mean_square: true,
                certificate: false,
                ..self.wanted
            };
            let found = search(&enlarged, wanted, 0.5)?;
            if solved(&found).is_some_and(|limit| {
                (limit.value() / rough.value() - 1.0).abs() < rescale::AGREEMENT
            }) {
                return Ok(self.only_wanted(found.map(rescale::carried_over)));
            }
            share = 0.2;
        }
        self.seconds(share * self.seconds).search(None)
    }

    fn search(&self, obstacle: Option<Obstacle>) -> Result<Limits, Error> {
        let mut left = self.seconds * WORK_PER_SECOND;
        // The other moments are searched from the mean square, which also bounds single runs.
        let needed = |limit: Limit| {
            let others = Wanted {
                independent: false,
                ..self.wanted
            };
            self.wanted.includes(limit) || (limit == Limit::MeanSquare && others != Wanted::NONE)
        };
        let mut shares = SHARES.to_vec();
        shares.retain(|&(limit, _)| needed(limit));

        let building = Budget::new(left, self.cancel, &|_| ());
        let built;
        let model = match (self.model, self.lsa) {
            _ if obstacle.is_some_and(|obstacle| !obstacle.is_in_the_mean()) => {
                Err(Cause::LongTrace)
            }
            _ if !self.solves || obstacle.is_some() => Err(Cause::NotTried),
            (Some(model), _) => Ok(model),
            (None, None) => Err(Cause::NotTried),
            (None, Some(lsa)) => {
                built = exact::model(lsa, &building);
                built.as_ref().map_err(|&cause| cause)
            }
        };
        left -= building.spent();

        let mut search = LimitSearch {
            source: self.source,
            lsa: self.lsa,
            model,
            solves: self.solves,
            certify: self.wanted.certificate,
            seed: self.seed,
            on_every_path: proofs::on_every_path(self.source),
            limits: Limits {
                obstacle,
                ..Limits::default()
            },
        };
        for (index, &(limit, share)) in shares.iter().enumerate() {
            let pending: f64 = shares[index..].iter().map(|pair| pair.1).sum();
            let progress = |done| (self.progress)(limit, done);
            let budget = Budget::new(left * share / pending, self.cancel, &progress);
            let found = match (obstacle, limit) {
                (Some(obstacle), _) if obstacle.is_in_the_mean() => {
                    Ok(Bracket::unstable(0.0, Unstable::MeanMatrix))
                }
                (Some(_), Limit::MeanSquare | Limit::FourthMoment) => {
                    Ok(Bracket::unstable(0.0, Unstable::RunawayTrace))
                }
                (Some(_), Limit::Mean | Limit::Independent) => Err(Cause::LongTrace),
                _ => search.find(limit, &budget),
            };
            if self.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
                return Err(Error::Cancelled);
            }
            left = (left - budget.spent()).max(0.0);
            progress(1.0);
            match found {
                Ok(bracket) => *search.limits.slot(limit) = Some(bracket),
                Err(cause) => search.limits.notes.push(Note::Missing(limit, cause)),
            }
        }
        Ok(self.only_wanted(search.limits.ordered()))
    }

    fn only_wanted(&self, mut limits: Limits) -> Limits {
        limits
            .notes
            .retain(|note| self.wanted.includes(note.limit()));
        if !self.wanted.includes(Limit::MeanSquare) {
            limits.mean_square = None;
        }
        limits
    }
}

fn in_the_mean(lsa: &Lsa) -> Result<Option<Obstacle>, surestep_moments::Error> {
    // A signal model's mean is positive definite, and for a long filter it is costly to find.
    if matches!(lsa.source(), Source::Signal(_)) {
        return Ok(None);
    }
    // Only tabular TD(0) can be larger, and its mean is stable wherever it is not singular.
    let found = match lsa.dimension() <= MAX_DENSE_DIMENSION {
        true => Obstacle::of_mean(lsa.span_mean()?)?,
        false => None,
    };
    Ok(found.or(lsa.theta_star().is_err().then_some(Obstacle::Singular)))
}

/// The order of the limits, and their shares of the budget. What one leaves goes to those after it.
const SHARES: [(Limit, f64); 5] = [
    (Limit::MeanSquare, 0.8),
    (Limit::Independent, 0.06),
    (Limit::Mean, 0.06),
    (Limit::FourthMoment, 0.05),
    (Limit::AlmostSure, 0.03),
];
