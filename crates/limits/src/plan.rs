//! The methods that each limit tries, strongest first.

use surestep_sa::{EdgeModel, Lsa, Source};

use crate::budget::Budget;
use crate::unsolved::EvenMoment;
use crate::{Bracket, Cause, Limit, Limits, Method, Note, exact, independent, particles, sizes};

/// The updates that an estimate of the almost-sure limit is worth, for each feature and ten more.
const TYPICAL_RUN: f64 = 5e4;

/// One problem, and the limits found so far.
pub(crate) struct Plan<'a> {
    pub source: &'a Source,
    pub lsa: Option<&'a Lsa>,
    pub model: Result<&'a EdgeModel, Cause>,
    pub solves: bool,
    pub certify: bool,
    pub seed: u64,
    pub on_every_path: Bracket,
    pub limits: Limits,
}

impl Plan<'_> {
    pub fn find(&mut self, limit: Limit, budget: &Budget) -> Result<Bracket, Cause> {
        let square = self.limits.mean_square.unwrap_or(Bracket::UNKNOWN);
        let known = match limit {
            Limit::MeanSquare | Limit::Independent => self.on_every_path,
            Limit::FourthMoment => self.on_every_path.join(square.as_ceiling()),
            Limit::AlmostSure => self.on_every_path.join(square.as_floor()),
            Limit::Mean => square.as_floor(),
        };
        let needs_certificate = limit == Limit::MeanSquare && self.certify;
        if known.method() != Method::Estimate && !needs_certificate {
            return Ok(known);
        }
        let cause = match self.solve(limit, known, budget) {
            Ok(solved) => return Ok(solved.join(known)),
            Err(cause) => cause,
        };
        let found = match limit {
            _ if known.method() != Method::Estimate => known,
            Limit::MeanSquare => self.even_moment(2.0, known, budget),
            Limit::FourthMoment => self.even_moment(4.0, known, budget),
            Limit::AlmostSure => known.join(self.typical_runs(square, budget)),
            Limit::Mean => known.join(exact::mean_at_most(self.model?, square.value(), budget)?),
            Limit::Independent => return Err(cause),
        };
        if found.upper.is_none() && found.lower.step == 0.0 {
            return Err(Cause::NoInstability);
        }
        if found.method() == Method::Estimate && limit != Limit::AlmostSure {
            self.limits.notes.push(Note::Unsolved(limit, cause));
        }
        Ok(found)
    }

    fn solve(&mut self, limit: Limit, known: Bracket, budget: &Budget) -> Result<Bracket, Cause> {
        let square = self.limits.mean_square.unwrap_or(Bracket::UNKNOWN);
        match limit {
            Limit::MeanSquare => {
                let (solved, note) = exact::mean_square(self.model?, self.certify, budget)?;
                self.limits.notes.extend(note);
                Ok(solved)
            }
            Limit::FourthMoment if known.upper.is_some() => {
                exact::fourth_moment(self.model?, known.upper_step(), budget)
            }
            Limit::Mean => {
                let share = if square.method() == Method::Estimate {
                    0.6
                } else {
                    1.0 - 1e-5
                };
                exact::mean(self.model?, share * square.value(), budget)
            }
            Limit::Independent => {
                let lsa = self.lsa.ok_or(Cause::NotTried)?;
                independent::limit(lsa, self.model.ok(), self.seed, budget)
            }
            Limit::FourthMoment | Limit::AlmostSure => Err(Cause::NotTried),
        }
    }

    fn even_moment(&self, power: f64, known: Bracket, budget: &Budget) -> Bracket {
        let moment = EvenMoment {
            source: self.source,
            power,
            solves: self.solves && power == 2.0,
            seed: self.seed,
            budget,
        };
        let checks = self
            .model
            .ok()
            .filter(|model| power == 2.0 && exact::can_check(model, budget));
        let found = moment.bracket(known, if checks.is_some() { 0.15 } else { 0.9 });
        match self.model {
            Ok(model) if checks.is_some() && found.method() == Method::Estimate => {
                exact::single_solves(model, found.value(), budget)
                    .map_or(found, |checked| found.join(checked))
            }
            _ => found,
        }
    }

    fn typical_runs(&self, square: Bracket, budget: &Budget) -> Bracket {
        let updates = TYPICAL_RUN * (10.0 + self.source.dimension() as f64);
        let work = (updates * sizes::update_work(self.source)).min(0.7 * budget.left());
        let start = sizes::typical_step(self.source, self.seed).max(1.2 * square.value());
        particles::plain(self.source, 0.0, start, work, self.seed, budget)
    }
}
