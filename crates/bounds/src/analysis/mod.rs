//! From a problem to its assumptions and constants.

mod assumptions;
mod certified;
mod finite;
mod model;
mod search;

use surestep_linalg::Error::NotPositiveStable;
use surestep_linalg::{apply, frobenius_norm, norm};
use surestep_markov::{Ergodicity, Reading, WindowWeights};
use surestep_sa::conditions::StepCondition::{A4, A5};
use surestep_sa::regularity::Regularity;
use surestep_sa::{Lsa, Schedule};

pub use assumptions::Assumption;

use self::assumptions::verdict;
use self::certified::Certified;
use self::model::{Model, Obstacle};
use crate::error::{Error, check};
use crate::{ErrorBound, Forcing, MatrixGrowth, Mean, Premises, RemainderBound, Stability, Table};

/// The largest span for which (7) is solved. Above it A2 is left unchecked.
pub const MAX_DIMENSION: usize = 2048;

/// The default shares of `ε` and `β`, which follow those of the chain's certificate.
const GROWTH_SHARES: [f64; 2] = [0.5, 0.75];

/// The multiples of the least `K` that the optimiser tries.
const ORDER_FACTORS: [f64; 5] = [1.0, 2.0, 4.0, 8.0, 16.0];

/// What to ask of an [`Analysis`].
#[derive(Clone, Debug)]
pub struct Options {
    /// The moment `p ≥ 1`. Theorems 4 and 5 need `p ≥ 2`.
    pub moment: f64,
    /// The corrected formulas, or the printed ones.
    pub reading: Reading,
    /// The steps that A4 and A5 are checked on.
    pub schedule: Option<Schedule>,
    /// Whether to search `c`, `V`, `m`, `β` and `ε` for the largest `α_∞,p`, and then `K`, on which
    /// that does not depend, for the least constant in (24).
    pub optimise: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            moment: 2.0,
            reading: Reading::Corrected,
            schedule: None,
            optimise: true,
        }
    }
}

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
        check(
            "the moment p",
            options.moment,
            "at least 1",
            options.moment >= 1.0,
        )?;
        let model = Model::new(lsa);
        let mean = solve_mean(lsa);
        let mut analysis = Self::default();
        if model.closed_class_only {
            analysis.notes.push(
                "The constants hold from the time that the chain enters its closed class.".into(),
            );
        }

        let shares = model
            .driver
            .as_ref()
            .map(|driver| choose_shares(driver, mean.as_ref().ok(), options));
        let shares = shares.unwrap_or_default();
        let (chain_shares, growth_shares) =
            shares.split_last_chunk().unwrap_or((&[], &GROWTH_SHARES));
        let certified = model
            .driver
            .and_then(|driver| Certified::new(&driver, chain_shares, options.reading));
        analysis.assumptions.push(assumptions::ue1(
            certified.as_ref().map(|certified| &certified.chain),
        ));
        let [a1, a3] = match &certified {
            Ok(certified) => {
                analysis.derive(lsa, certified, *growth_shares, mean.as_ref().ok(), options)
            }
            Err(_) => ["A1", "A3"].map(|name| verdict(name, None, "needs the function V of UE1")),
        };
        let rate = mean.as_ref().ok().map(Mean::rate);
        let [a4, a5] = [A4, A5]
            .map(|condition| assumptions::steps(condition, options.schedule.as_ref(), rate));
        let a2 = mean.map_or_else(|failure| failure, |mean| assumptions::a2(&mean));
        let base = model.base.and_then(|base| {
            let shares = if shares.is_empty() {
                base.default_shares()
            } else {
                chain_shares.to_vec()
            };
            Ok(base.ergodicity(&shares)?)
        });
        let [m1, m2] = if model.is_temporal_difference {
            [assumptions::m1(base), assumptions::m2(lsa.span())]
        } else {
            ["M1", "M2"]
                .map(|name| verdict(name, None, "applies only to TD on a Markov reward process"))
        };
        analysis.assumptions.extend([a1, a2, a3, a4, a5, m1, m2]);
        Ok(analysis)
    }

    /// Fills in the theorems that apply, and returns the verdicts on A1 and A3.
    fn derive(
        &mut self,
        lsa: &Lsa,
        certified: &Certified,
        shares: [f64; 2],
        mean: Option<&Mean>,
        options: &Options,
    ) -> [Assumption; 2] {
        (self.chain, self.window) = (Some(certified.chain.clone()), certified.window());
        let unknown = |name, obstacle: Obstacle| verdict(name, None, obstacle);
        let growth = if certified.least_exponent() < certified.exponent_limit() {
            certified
                .matrix_growth(shares[0], shares[1])
                .map_err(|obstacle| unknown("A1", obstacle))
        } else {
            Err(assumptions::a1_fails(certified))
        };
        let exponent = growth
            .as_ref()
            .map_or(certified.least_exponent(), |growth| growth.exponent);
        let (mean_norm, solution_norm) = solution_norms(lsa).unwrap_or((f64::NAN, f64::NAN));
        let factors = if options.optimise {
            &ORDER_FACTORS[..]
        } else {
            &ORDER_FACTORS[..1]
        };
        let forcings = factors.iter().map(|factor| {
            let order = factor * (16.0 * options.moment.max(2.0)).ceil();
            let constant = certified.constants(exponent, order)?.vector_bound;
            Ok(Forcing {
                order,
                constant,
                mean_norm,
                solution_norm,
            })
        });
        let forcings: Result<Vec<Forcing>, Obstacle> = forcings.collect();
        if let (Ok(growth), Some(mean)) = (&growth, mean)
            && let Err(error) = self.apply_theorems(
                certified,
                *mean,
                *growth,
                forcings.as_deref().unwrap_or(&[]),
                options,
            )
        {
            self.notes
                .push(format!("The remaining constants have no value: {error}."));
        }
        let chosen = self.error.as_ref().map(|error| error.forcing);
        [
            growth.map_or_else(|failure| failure, |growth| assumptions::a1(&growth)),
            forcings.map_or_else(
                |obstacle| unknown("A3", obstacle),
                |all| assumptions::a3(&chosen.unwrap_or(all[0])),
            ),
        ]
    }

    fn apply_theorems(
        &mut self,
        certified: &Certified,
        mean: Mean,
        growth: MatrixGrowth,
        forcings: &[Forcing],
        options: &Options,
    ) -> Result<(), Error> {
        let premises = Premises::new(certified.chain.clone(), mean, growth, options.reading)?;
        self.stability = Some(Stability::new(&premises, options.moment)?);
        let forcings = forcings
            .iter()
            .filter(|forcing| forcing.constant.is_finite());
        // The constants then serve for every schedule that passes A5, and for the one given if it passes A4.
        let given = options
            .schedule
            .as_ref()
            .and_then(|schedule| A4.check(schedule, mean.rate()).ok());
        let decay = A5.limit(mean.rate()).max(given.unwrap_or(0.0));
        let size = |bound: &ErrorBound| bound.leading + bound.remainder;
        for (index, &forcing) in forcings.enumerate() {
            match ErrorBound::new(&premises, forcing, options.moment, decay) {
                Ok(bound)
                    if self
                        .error
                        .as_ref()
                        .is_none_or(|best| size(&bound) < size(best)) =>
                {
                    self.error = Some(bound)
                }
                Err(error) if index == 0 => return Err(error),
                _ => {}
            }
        }
        self.remainder = self.error.as_ref().map(RemainderBound::new).transpose()?;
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
        self.error
            .iter()
            .for_each(|error| table.add_error_bound(error));
        self.remainder
            .iter()
            .for_each(|remainder| table.add_remainder_bound(remainder));
        table
    }
}

/// The constants of A2, or the verdict that says why there are none.
fn solve_mean(lsa: &Lsa) -> Result<Mean, Assumption> {
    let dimension = lsa.span().recurrent();
    if dimension > MAX_DIMENSION {
        return Err(verdict(
            "A2",
            None,
            format!("the dimension {dimension} is past the limit of {MAX_DIMENSION}"),
        ));
    }
    let matrix = lsa
        .span_mean()
        .map_err(|error| verdict("A2", None, error))?;
    let rounding = dimension as f64 * f64::EPSILON * frobenius_norm(matrix);
    Mean::new(matrix).map_err(|error| match error {
        Error::Linalg(NotPositiveStable(least))
            if least < -rounding || lsa.theta_star().is_err() =>
        {
            verdict(
                "A2",
                false,
                format!("an eigenvalue of A has the real part {least:.2e}"),
            )
        }
        Error::Linalg(NotPositiveStable(_)) => verdict(
            "A2",
            None,
            "an eigenvalue of A is within rounding of the imaginary axis",
        ),
        error => verdict("A2", None, error),
    })
}

/// `‖b‖` and `‖θ*‖` on the recurrent span.
fn solution_norms(lsa: &Lsa) -> Option<(f64, f64)> {
    let solution = &lsa.span().project(lsa.theta_star().ok()?)[..lsa.span().recurrent()];
    Some((
        norm(&apply(lsa.span_mean().ok()?, solution)),
        norm(solution),
    ))
}

/// The shares of the certificate's free parameters, and then those of `ε` and `β`.
///
/// Both readings get the corrected one's choice, as the printed formulas reward a worse small set.
fn choose_shares(driver: &Regularity, mean: Option<&Mean>, options: &Options) -> Vec<f64> {
    let defaults = [driver.chain().default_shares(), GROWTH_SHARES.to_vec()].concat();
    let Some(mean) = mean.filter(|_| options.optimise) else {
        return defaults;
    };
    let depth = |shares: &[f64]| {
        let (chain_shares, &[slack, exponent]) = shares.split_last_chunk()?;
        let certified = Certified::new(driver, chain_shares, Reading::Corrected).ok()?;
        let growth = certified.matrix_growth(slack, exponent).ok()?;
        let premises = Premises::new(certified.chain, *mean, growth, Reading::Corrected).ok()?;
        Some(
            Stability::new(&premises, options.moment)
                .ok()?
                .step_limit()
                .ln_ln()
                .unwrap_or(f64::MIN),
        )
    };
    search::minimise(&defaults, &mut |shares| {
        depth(shares).unwrap_or(f64::INFINITY)
    })
}
