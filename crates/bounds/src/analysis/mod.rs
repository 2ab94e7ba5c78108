//! From a problem to its assumptions and constants.

mod assumptions;
mod certified;
mod finite;
mod model;
mod options;
mod search;

use surestep_linalg::Error::NotPositiveStable;
use surestep_linalg::{apply, frobenius_norm, norm};
use surestep_markov::{Ergodicity, Reading, WindowWeights};
use surestep_sa::Lsa;
use surestep_sa::conditions::StepCondition::{A4, A5};

pub use assumptions::{Assumption, AssumptionName};
pub use options::Options;

use self::AssumptionName::{A1, A2, A3, M1, M2};
use self::certified::Certified;
use self::model::{Model, Obstacle};
use self::search::Shares;
use crate::error::{Error, check_at_least_one};
use crate::{ErrorBound, Forcing, Mean, Premises, RemainderBound, Stability, Table};

/// The largest span for which (7) is solved. Above it A2 is left unchecked.
const MAX_DIMENSION: usize = 2048;

/// The optimiser tries this many values of `K`, each twice the last.
const ORDERS_TRIED: i32 = 5;

/// The paper's assumptions checked on a problem, and the constants of each theorem that applies.
///
/// Everything is about the part of `θ` in the recurrent [span](Lsa::span), which is all that moves.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Analysis {
    /// UE1, A1 to A5, M1 and M2, in this order.
    pub assumptions: Vec<Assumption>,
    /// The certificate of the chain that drives (1), if UE1 holds.
    pub chain: Option<Ergodicity>,
    /// The weights of its `W`, if that is the function (119) of Lemma 37.
    pub window: Option<WindowWeights>,
    /// Theorem 2, if UE1, A1 and A2 hold.
    pub stability: Option<Stability>,
    /// Theorem 4, if also `p ≥ 2`.
    pub error: Option<ErrorBound>,
    /// Theorem 5, likewise.
    pub remainder: Option<RemainderBound>,
    /// Why constants are missing although their assumptions hold, and what they are restricted to.
    pub notes: Vec<String>,
}

impl Analysis {
    /// Checks the assumptions and derives the constants. An assumption that fails is a result.
    ///
    /// # Errors
    /// The moment is below 1.
    pub fn new(lsa: &Lsa, options: &Options) -> Result<Self, Error> {
        check_at_least_one("the moment p", options.moment)?;
        let model = Model::new(lsa);
        let mean = solve_mean(lsa);
        let mut analysis = Self::default();
        if model.closed_class_only {
            analysis.notes.push(
                "The constants hold from the time that the chain enters its closed class.".into(),
            );
        }

        let found = mean.as_ref().ok();
        let certified = model.driver.and_then(|driver| {
            let shares = Shares::choose(&driver, found, options);
            let certified = Certified::new(&driver, &shares.chain, options.reading)?;
            Ok((certified, shares))
        });
        let ue1 = assumptions::ue1(certified.as_ref().map(|(certified, _)| &certified.chain));
        let [a1, a3] = match &certified {
            Ok((certified, shares)) => analysis.derive(lsa, certified, shares, found, options),
            Err(_) => [A1, A3].map(|name| name.undecided("needs the function V of UE1")),
        };
        let schedule = options.schedule.as_ref();
        let rate = found.map(Mean::rate);
        let [a4, a5] = [A4, A5].map(|condition| assumptions::steps(condition, schedule, rate));
        let a2 = mean.map_or_else(|failure| failure, |mean| assumptions::a2(&mean));
        let [m1, m2] = if model.is_temporal_difference {
            let base = model.base.and_then(|base| match &certified {
                Ok((_, shares)) => Ok(base.ergodicity(&shares.chain)?),
                Err(_) => Ok(base.default_ergodicity()?),
            });
            [
                assumptions::m1(base, model.one_step_is_decided),
                assumptions::m2(lsa.span()),
            ]
        } else {
            [M1, M2].map(|name| name.undecided("applies only to TD learning"))
        };
        analysis.assumptions = vec![ue1, a1, a2, a3, a4, a5, m1, m2];
        Ok(analysis)
    }

    /// Fills in the theorems that apply, and returns the verdicts on A1 and A3.
    fn derive(
        &mut self,
        lsa: &Lsa,
        certified: &Certified,
        shares: &Shares,
        mean: Option<&Mean>,
        options: &Options,
    ) -> [Assumption; 2] {
        self.chain = Some(certified.chain.clone());
        self.window = certified.window();
        let least = certified.least_exponent();
        let growth = if least < certified.exponent_limit() {
            match certified.matrix_growth(shares.slack, shares.exponent) {
                Ok(growth) if growth.constant.is_finite() => Ok(growth),
                Ok(_) => Err(A1.fails("Ā is unbounded on a level set of V")),
                Err(obstacle) => Err(A1.undecided(obstacle)),
            }
        } else {
            Err(assumptions::a1_fails(certified))
        };
        let exponent = growth.as_ref().map_or(least, |growth| growth.exponent);
        let forcings = forcings(lsa, certified, exponent, options);
        if let (Ok(growth), Some(mean)) = (&growth, mean) {
            let usable = forcings.as_deref().unwrap_or(&[]);
            let applied = Premises::new(certified.chain.clone(), *mean, *growth, options.reading)
                .and_then(|premises| self.apply_theorems(&premises, usable, options));
            let note = |error| format!("The remaining constants have no value: {error}.");
            self.notes.extend(applied.err().map(note));
        }
        let a3 = match (&self.error, forcings) {
            (Some(error), _) => assumptions::a3(&error.forcing),
            (None, Ok(forcings)) => assumptions::a3(&forcings[0]),
            (None, Err(obstacle)) => A3.undecided(obstacle),
        };
        let a1 = growth.map_or_else(|failure| failure, |growth| assumptions::a1(&growth));
        [a1, a3]
    }

    fn apply_theorems(
        &mut self,
        premises: &Premises,
        forcings: &[Forcing],
        options: &Options,
    ) -> Result<(), Error> {
        self.stability = Some(Stability::new(premises, options.moment)?);
        // This c_α serves every schedule that passes A5, and the one given if it passes A4.
        let rate = premises.mean.rate();
        let given = options.schedule.as_ref().map(|steps| A4.check(steps, rate));
        let decay = A5
            .limit(rate)
            .max(given.and_then(Result::ok).unwrap_or(0.0));
        let mut candidates = (forcings.iter())
            .filter(|forcing| forcing.constant.is_finite())
            .map(|&forcing| ErrorBound::new(premises, forcing, options.moment, decay));
        let Some(first) = candidates.next().transpose()? else {
            return Ok(());
        };
        let size = |bound: &ErrorBound| bound.leading + bound.remainder;
        let mut best = first;
        for next in candidates.flatten() {
            if size(&next) < size(&best) {
                best = next;
            }
        }
        let error = self.error.insert(best);
        self.remainder = Some(RemainderBound::new(error)?);
        Ok(())
    }

    /// Whether Theorem 2 applies, and its constants follow from the kernel by a sound proof.
    pub fn is_proved(&self) -> bool {
        let sound = |premises: &Premises| {
            premises.reading == Reading::Corrected && premises.chain.is_proved()
        };
        self.stability
            .as_ref()
            .is_some_and(|stability| sound(&stability.premises))
    }

    /// Every constant that has a value.
    pub fn table(&self) -> Table {
        let mut table = Table::default();
        self.window.inspect(|window| table.add_window(window));
        if let Some(stability) = &self.stability {
            table.add_premises(&stability.premises);
            table.add_stability(stability);
        } else if let Some(chain) = &self.chain {
            table.add_chain(chain);
        }
        if let Some(error) = &self.error {
            table.add_error_bound(error);
        }
        if let Some(remainder) = &self.remainder {
            table.add_remainder_bound(remainder);
        }
        table
    }
}

/// The constants of A2, or the verdict that says why there are none.
fn solve_mean(lsa: &Lsa) -> Result<Mean, Assumption> {
    let dimension = lsa.span().recurrent();
    if dimension > MAX_DIMENSION {
        return Err(A2.undecided(format!(
            "the dimension {dimension} is past the limit of {MAX_DIMENSION}"
        )));
    }
    let matrix = lsa.span_mean().map_err(|error| A2.undecided(error))?;
    let rounding = dimension as f64 * f64::EPSILON * frobenius_norm(matrix);
    Mean::new(matrix).map_err(|error| match error {
        Error::Linalg(NotPositiveStable(least))
            if least < -rounding || lsa.theta_star().is_err() =>
        {
            A2.fails(format!("an eigenvalue of A has the real part {least:.2e}"))
        }
        Error::Linalg(NotPositiveStable(_)) => {
            A2.undecided("an eigenvalue of A is within rounding of the imaginary axis")
        }
        error => A2.undecided(error),
    })
}

/// `‖b‖` and `‖θ*‖` on the recurrent span.
fn solution_norms(lsa: &Lsa) -> Option<(f64, f64)> {
    let solution = &lsa.span().project(lsa.theta_star().ok()?)[..lsa.span().recurrent()];
    let vector = apply(lsa.span_mean().ok()?, solution);
    Some((norm(&vector), norm(solution)))
}

/// A3 at each `K` to be tried, from the least that Theorem 5 allows.
fn forcings(
    lsa: &Lsa,
    certified: &Certified,
    exponent: f64,
    options: &Options,
) -> Result<Vec<Forcing>, Obstacle> {
    // Without θ*, A2 fails and no theorem reads these.
    let (mean_norm, solution_norm) = solution_norms(lsa).unwrap_or((f64::NAN, f64::NAN));
    let count = if options.optimise { ORDERS_TRIED } else { 1 };
    let at = |doublings| {
        let order = (16.0 * options.moment.max(2.0)).ceil() * 2f64.powi(doublings);
        let constant = certified.constants(exponent, order)?.vector_bound;
        Ok(Forcing {
            order,
            constant,
            mean_norm,
            solution_norm,
        })
    };
    (0..count).map(at).collect()
}
