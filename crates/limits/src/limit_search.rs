//! The methods that each limit tries, strongest first.

use surestep_sa::{EdgeModel, Lsa, Source};

use crate::budget::Budget;
use crate::unsolved::Unsolved;
use crate::{Bracket, Cause, Limit, Limits, Method, Note, Stable, exact, independent};

/// One problem, and the limits found so far.
pub(crate) struct LimitSearch<'a> {
    pub source: &'a Source,
    pub lsa: Option<&'a Lsa>,
    pub model: Result<&'a EdgeModel, Cause>,
    pub solves: bool,
    pub certify: bool,
    pub seed: u64,
    pub on_every_path: Bracket,
    pub limits: Limits,
}

impl LimitSearch<'_> {
    pub fn find(&mut self, limit: Limit, budget: &Budget) -> Result<Bracket, Cause> {
        let square = self.limits.mean_square.unwrap_or(Bracket::UNKNOWN);
        let mut known = match limit {
            Limit::MeanSquare | Limit::Independent => self.on_every_path,
            Limit::FourthMoment => self.on_every_path.join(square.as_ceiling()),
            Limit::AlmostSure => self.on_every_path.join(square.as_floor()),
            Limit::Mean => square.as_floor(),
        };
        let needs_certificate = limit == Limit::MeanSquare && self.certify;
        if known.method() != Method::Estimate && !needs_certificate {
            return Ok(known);
        }
        let cause = match self.solve(limit, &mut known, budget) {
            Ok(solved) => return Ok(solved.join(known)),
            Err(cause) => cause,
        };
        let unsolved = |power: f64| Unsolved {
            source: self.source,
            lsa: self.lsa,
            power,
            solves: self.solves && power == 2.0,
            seed: self.seed,
            budget,
        };
        let found = match (limit, self.model) {
            _ if known.method() != Method::Estimate => known,
            (Limit::MeanSquare, Ok(model)) if exact::can_check(model, budget) => {
                let found = unsolved(2.0).bracket(known, 0.2);
                found.join(exact::single_solves(model, found.value(), budget))
            }
            (Limit::MeanSquare, _) => unsolved(2.0).bracket(known, 0.9),
            (Limit::FourthMoment, _) => unsolved(4.0).bracket(known, 0.9),
            (Limit::AlmostSure, _) => unsolved(0.0).bracket(known, 0.9),
            (Limit::Mean, model) => {
                known.join(exact::mean_at_most(model?, square.value(), budget)?)
            }
            (Limit::Independent, _) => return Err(cause),
        };
        let found = match limit {
            Limit::MeanSquare => found.with_stable_value(),
            _ => found,
        };
        if found.upper.is_none() && (found.lower.step == 0.0 || limit == Limit::Mean) {
            return Err(Cause::NoInstability);
        }
        if found.method() == Method::Estimate && limit != Limit::AlmostSure {
            self.limits.notes.push(Note::Unsolved(limit, cause));
        }
        Ok(found)
    }

    /// The exact limit. A solver that runs out of work leaves what it has seen in `known`.
    fn solve(
        &mut self,
        limit: Limit,
        known: &mut Bracket,
        budget: &Budget,
    ) -> Result<Bracket, Cause> {
        let square = self
            .limits
            .mean_square
            .filter(|square| square.upper.is_some());
        match limit {
            Limit::MeanSquare => {
                let (solved, note) = exact::mean_square(self.model?, self.certify, known, budget)?;
                self.limits.notes.extend(note);
                Ok(solved)
            }
            Limit::FourthMoment => {
                let model = self.model?;
                let unstable = square.ok_or(Cause::NoInstability)?.upper_step();
                exact::fourth_moment(model, unstable, known, budget)
            }
            Limit::Mean => {
                let model = self.model?;
                let square = square.ok_or(Cause::NoInstability)?;
                // The scan starts where the mean square is stable, and is as sure as that is.
                let (start, is_sure) = match square.method() {
                    Method::Estimate if square.proved.step == 0.0 => (0.6 * square.value(), false),
                    Method::Estimate => (square.proved.step, true),
                    _ => ((1.0 - 1e-5) * square.value(), true),
                };
                let solved = exact::mean(model, start, budget)?;
                let checked = Bracket::stable(solved.lower.step, Stable::SingleSolve);
                Ok(if is_sure {
                    solved
                } else {
                    checked.join(solved.as_ceiling())
                })
            }
            Limit::Independent => {
                let lsa = self.lsa.ok_or(Cause::NotTried)?;
                independent::limit(lsa, self.model.ok(), self.seed, budget)
            }
            Limit::AlmostSure => Err(Cause::NotTried),
        }
    }
}
