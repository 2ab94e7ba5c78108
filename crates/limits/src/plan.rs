//! The choice, for each limit, of the strongest method that fits the budget.

use surestep_sa::{EdgeModel, Estimate, Lsa, Source};

use super::unseen::{self, averaging_step};
use super::{CriticalStep, Limits, Note, Obstacle, Stage, bursts, estimated, verified};
use surestep_moments::Error;
use surestep_moments::check_positive;
use surestep_moments::limits::crossing::{self, TOLERANCE};
use surestep_moments::limits::{WORK_PER_SECOND, fourth_below, independent, mean, radius};
use surestep_moments::operator::{Cost, Moment};
use surestep_moments::stability::Prober;

/// The solves that a crossing and the check of the steps below it usually take.
const SOLVES: f64 = 60.0;
/// The families that the search and the checker hold, beside the solver's.
const FAMILIES: f64 = 20.0;
/// The power and the length of a simulation of the mean square for which every state counts as rare.
const NOTHING_SEEN: (f64, u64) = (2.0, 1);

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
}

/// What to find, and what it may cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// The limits to find.
    pub wanted: Wanted,
    /// A ceiling on the work, counted and not timed, so that results can be reproduced. The default
    /// is a minute of [`WORK_PER_SECOND`].
    ///
    /// Each limit has a fixed share, so it does not depend on which others are wanted. An exact one
    /// takes what it needs. An estimate takes all of a smaller share: 8% for the mean square, and
    /// 3% for the fourth moment.
    pub budget: f64,
    /// The bytes that an exact method may hold.
    pub memory: f64,
    /// The seed of the estimates.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            wanted: Wanted::ALL,
            budget: 60.0 * WORK_PER_SECOND,
            memory: 1.5e9,
            seed: 0,
        }
    }
}

/// The critical steps of `lsa`: proved or exact where the sizes allow it, and otherwise estimated.
///
/// `progress` is told the limit being worked on, and the share of it that is done. The result does
/// not depend on the number of threads.
///
/// # Errors
/// An option is not positive, or the eigenvalues of `A` cannot be computed. A limit that cannot be
/// found is `None`, with a [`Note`].
pub fn find(
    lsa: &Lsa,
    options: &Options,
    progress: &(dyn Fn(Stage, f64) + Sync),
) -> Result<Limits, Error> {
    check_positive("the budget", options.budget)?;
    check_positive("the memory", options.memory)?;
    let wanted = options.wanted;
    let obstacle = super::obstacle(lsa)?;
    let model = if obstacle.is_none() {
        model(lsa, options)
    } else {
        Err(String::new())
    };
    let mut search = Search {
        lsa,
        model: &model,
        options,
        progress,
        notes: Vec::new(),
        stalled: false,
    };
    let mut stage =
        |stage: Stage,
         wanted: bool,
         run: &dyn Fn(&mut Search<'_>) -> Result<CriticalStep, String>| {
            let runaway = matches!(obstacle, Some(Obstacle::RunawayTrace { .. }));
            match stage {
                _ if !wanted => return None,
                Stage::AlmostSure if runaway => {}
                Stage::Mean | Stage::Independent if runaway => {
                    let cause = "the trace is unbounded".to_owned();
                    search.notes.push(Note::Missing(stage, cause));
                    return None;
                }
                _ if obstacle.is_some() => return Some(exact(0.0)),
                _ => {}
            }
            progress(stage, 0.0);
            let found = run(&mut search)
                .map_err(|cause| search.notes.push(Note::Missing(stage, cause)))
                .ok();
            progress(stage, 1.0);
            found
        };
    // The other moments are searched from the mean-square limit.
    let needed = wanted.mean_square || wanted.certificate || wanted.mean || wanted.fourth_moment;
    let mut square = stage(Stage::MeanSquare, needed, &|search| search.mean_square());
    // Long single paths meet slow instabilities that particles miss, and so cap their estimate.
    let simulated = matches!(square, Some(CriticalStep::Estimated(_)));
    let almost_sure = stage(
        Stage::AlmostSure,
        wanted.almost_sure || simulated,
        &|search| search.almost_sure(square),
    );
    let mut contradicted = false;
    if let (Some(CriticalStep::Estimated(square)), Some(cap)) = (&mut square, almost_sure) {
        contradicted = square.lower > cap.upper();
        square.upper = square.upper.min(cap.upper());
        if square.value > cap.value() {
            (square.value, square.lower) = (cap.value(), square.lower.min(cap.lower()));
        }
        if contradicted {
            square.lower = cautious(lsa, square.lower, averaging_step(lsa), NOTHING_SEEN)?;
        }
    }
    let mut limits = Limits {
        obstacle,
        mean_square: square.filter(|_| wanted.mean_square || wanted.certificate),
        mean: stage(Stage::Mean, wanted.mean, &|search| search.mean(square)),
        fourth_moment: stage(Stage::FourthMoment, wanted.fourth_moment, &|search| {
            search.fourth_moment(square)
        }),
        almost_sure: almost_sure.filter(|_| wanted.almost_sure),
        independent: stage(Stage::Independent, wanted.independent, &|search| {
            search.independent()
        }),
        notes: search.notes,
    };
    let slow = Note::SlowModes(Stage::MeanSquare);
    if contradicted && !limits.notes.contains(&slow) {
        limits.notes.push(slow);
    }
    limits.notes.retain(|note| match note.stage() {
        Stage::MeanSquare => wanted.mean_square || wanted.certificate,
        stage => stage != Stage::AlmostSure || wanted.almost_sure,
    });
    Ok(limits)
}

/// The model for exact analysis, or why there is none.
fn model(lsa: &Lsa, options: &Options) -> Result<EdgeModel, String> {
    let chain = lsa
        .source()
        .finite_chain()
        .ok_or_else(|| text(surestep_sa::Error::NotFinite))?;
    let (states, d) = (chain.visited_states() as f64, lsa.span().dimension() as f64);
    let degree = chain.kernel().edges().len() as f64 / chain.kernel().states() as f64;
    let bytes = 16.0 * states * (degree + 1.0) * (d + 8.0);
    if bytes > options.memory {
        return Err(format!("its model alone needs about {bytes:.1e} bytes"));
    }
    // Windows are only worth counting as far as their second moments could be solved for.
    let windows = options.budget / (SOLVES * 25.0 * degree * (4.0 * d * d + 500.0));
    lsa.edge_model(windows.min(options.memory / bytes * states).max(states) as usize)
        .map_err(text)
}

/// The lower end of an interval that the simulation cannot vouch for. `floor` is a step that is
/// known to be stable, or 0.
fn cautious(lsa: &Lsa, lower: f64, floor: f64, (power, steps): (f64, u64)) -> Result<f64, Error> {
    if floor > 0.0 {
        return Ok(floor);
    }
    Ok(unseen::cautious_step(lsa, power, steps)?.map_or(lower, |step| step.min(lower)))
}

fn text(error: impl std::error::Error) -> String {
    error.to_string()
}

fn exact(value: f64) -> CriticalStep {
    CriticalStep::Exact {
        value,
        tolerance: TOLERANCE * value,
    }
}

struct Search<'a> {
    lsa: &'a Lsa,
    model: &'a Result<EdgeModel, String>,
    options: &'a Options,
    progress: &'a (dyn Fn(Stage, f64) + Sync),
    notes: Vec<Note>,
    /// The search for the exact mean-square limit began and did not end. The slow modes that hold
    /// up a solve mislead particles too.
    stalled: bool,
}

impl<'a> Search<'a> {
    fn model(&self) -> Result<&'a EdgeModel, String> {
        self.model.as_ref().map_err(String::clone)
    }

    /// The work that may be spent, if this share of the budget is enough.
    fn afford(&self, share: f64, work: f64, bytes: f64) -> Result<f64, String> {
        let budget = share * self.options.budget;
        let enough = work <= budget && bytes <= self.options.memory;
        enough
            .then_some(budget)
            .ok_or_else(|| text(Error::TooCostly { work, bytes }))
    }

    /// A solver for `model`, if that many `solves` fit in this share of the budget.
    fn prober(
        &self,
        model: &EdgeModel,
        moment: Moment,
        solves: f64,
        share: f64,
    ) -> Result<Prober, String> {
        let cost = Cost::of(model, moment);
        let bytes = cost.solve_bytes + FAMILIES * cost.family_bytes;
        // How many states close a cycle is only known once the solver is built.
        let budget = self.afford(share, cost.setup + solves * 20.0 * cost.apply, bytes)?;
        let prober = Prober::new(model, moment, budget).map_err(text)?;
        self.afford(
            share,
            cost.setup + solves * prober.solver.usual_work(),
            bytes,
        )
        .map(|_| prober)
    }

    /// A simulated limit. `floor` is a step that is known to be stable, or 0.
    fn estimate(
        &mut self,
        stage: Stage,
        power: f64,
        work: f64,
        floor: f64,
    ) -> Result<Estimate, String> {
        let progress = |done| (self.progress)(stage, done);
        let mut found =
            estimated::limit(self.lsa, power, work, self.options.seed, &progress).map_err(text)?;
        let rare_bursts = power > 0.0 && unseen::trace_can_grow(self.lsa);
        let steps = estimated::run_length(self.lsa, power, work);
        if rare_bursts || (steps as f64) < 0.99 * unseen::steps_to_see_all(self.lsa) {
            self.notes.push(Note::SlowModes(stage));
            found.lower = cautious(self.lsa, found.lower, floor, (power, steps)).map_err(text)?;
        }
        Ok(found.map(|step| step.max(floor)))
    }

    fn mean_square(&mut self) -> Result<CriticalStep, String> {
        let stage = Stage::MeanSquare;
        let cause = match self.solve_whole() {
            Ok(found) => return Ok(found),
            Err(cause) => cause,
        };
        let found = self.estimate(
            stage,
            2.0,
            0.08 * self.options.budget,
            averaging_step(self.lsa),
        )?;
        self.notes.push(Note::Estimated(stage, cause));
        let found = bursts::cap(self.lsa, found, self.options.seed);
        let found = self.verify(found).map_err(text)?;
        // The limit of the mean is much cheaper, and no higher moment outlasts it.
        let cap = self.stalled.then(|| self.exact_mean(0.8 * found.lower));
        let cap = cap.and_then(Result::ok).unwrap_or(f64::INFINITY);
        Ok(CriticalStep::Estimated(found.map(|step| step.min(cap))))
    }

    /// Corrects an estimate that rare states may have escaped, if a few solves are affordable.
    fn verify(&self, found: Estimate) -> Result<Estimate, Error> {
        let doubtful = self.stalled
            || matches!(self.lsa.source(), Source::Dense(_))
            || self.notes.contains(&Note::SlowModes(Stage::MeanSquare));
        let fallback = || {
            cautious(
                self.lsa,
                found.lower,
                averaging_step(self.lsa),
                NOTHING_SEEN,
            )
        };
        let model = self.model().ok().filter(|_| doubtful);
        model
            .and_then(|model| {
                self.prober(model, Moment::Second, verified::FEWEST_SOLVES, 0.3)
                    .ok()
            })
            .map_or(Ok(found), |mut prober| {
                verified::enclose(&mut prober, found, fallback)
            })
    }

    fn solve_whole(&mut self) -> Result<CriticalStep, String> {
        let (model, certify) = (self.model()?, self.options.wanted.certificate);
        let prober = &mut self.prober(model, Moment::Second, SOLVES, 0.6)?;
        let progress = |done| (self.progress)(Stage::MeanSquare, done);
        let found = crossing::mean_square(model, prober, certify, &progress);
        self.stalled = found.is_err();
        let crossing::MeanSquare {
            limit: value,
            certificate,
            gap,
        } = found.map_err(text)?;
        self.notes.extend(gap.map(|gap| Note::NotProved(text(gap))));
        if certificate.is_some() && model.reads_frozen_directions() {
            self.notes.push(Note::FrozenDirections);
        }
        let upper = exact(value).upper();
        Ok(
            certificate.map_or(exact(value), |certificate| CriticalStep::Proved {
                value,
                upper,
                certificate,
            }),
        )
    }

    /// The work that may be spent on the mean, if it covers this many `steps`.
    fn afford_mean(&self, steps: f64) -> Result<f64, String> {
        let model = self.model()?;
        let bytes = 50.0 * Cost::of(model, radius::MOMENT).family_bytes;
        self.afford(0.1, steps * radius::step_work(model), bytes)
    }

    fn exact_mean(&self, stable: f64) -> Result<f64, String> {
        let budget = self.afford_mean(mean::LEAST_APPLICATIONS)?;
        mean::first_crossing(self.model()?, stable, budget).map_err(text)
    }

    fn mean(&mut self, square: Option<CriticalStep>) -> Result<CriticalStep, String> {
        let (model, budget) = (self.model()?, self.afford_mean(mean::LEAST_FOR_ESTIMATE)?);
        let square = square.ok_or("it is searched from the mean-square limit")?;
        let stable = match square {
            CriticalStep::Estimated(estimate) => 0.8 * estimate.lower,
            solved => (1.0 - 1e-5) * solved.value(),
        };
        let cause = match self.exact_mean(stable) {
            Ok(value) => return Ok(exact(value)),
            Err(cause) => cause,
        };
        let found = mean::enclose(model, square.lower(), budget).map_err(|_| cause.clone())?;
        self.notes.push(Note::Enclosed(cause));
        Ok(CriticalStep::Estimated(found))
    }

    fn fourth_moment(&mut self, square: Option<CriticalStep>) -> Result<CriticalStep, String> {
        let (stage, top) = (
            Stage::FourthMoment,
            square.ok_or("it is searched from the mean-square limit")?,
        );
        let solve = || {
            let prober = &mut self.prober(self.model()?, Moment::Fourth, SOLVES / 2.0, 0.08)?;
            fourth_below(prober, top.value()).map_err(text)
        };
        solve().map(exact).or_else(|cause| {
            let floor = averaging_step(self.lsa);
            let Estimate {
                value,
                lower,
                upper,
            } = self.estimate(stage, 4.0, 0.03 * self.options.budget, floor)?;
            self.notes.push(Note::Estimated(stage, cause));
            let (value, lower, upper) = (
                value.min(top.value()),
                lower.min(top.lower()),
                upper.min(top.upper()),
            );
            Ok(CriticalStep::Estimated(Estimate {
                value,
                lower,
                upper,
            }))
        })
    }

    fn almost_sure(&mut self, square: Option<CriticalStep>) -> Result<CriticalStep, String> {
        let work = estimated::almost_sure_work(self.lsa).min(0.03 * self.options.budget);
        let floor = match square {
            Some(CriticalStep::Estimated(_)) | None => averaging_step(self.lsa),
            Some(solved) => solved.value(),
        };
        self.estimate(Stage::AlmostSure, 0.0, work, floor)
            .map(CriticalStep::Estimated)
    }

    fn independent(&self) -> Result<CriticalStep, String> {
        let d = self.lsa.span().recurrent();
        let bytes = 8.0 * 80.0 * (d * d) as f64;
        if let Ok(model) = self.model {
            self.afford(0.12, independent::work_of(model), bytes)?;
            return independent::of_model(model).map(exact).map_err(text);
        }
        if matches!(self.lsa.source(), Source::Signal(signal) if signal.epsilon().is_none()) {
            return independent::of_gaussian(self.lsa.span_mean().map_err(text)?)
                .map(exact)
                .map_err(text);
        }
        let draws = 20_000.max(200 * d);
        self.afford(0.12, 4.0 * independent::work(d, draws as f64), bytes)?;
        independent::sampled(self.lsa, draws, self.options.seed)
            .map(CriticalStep::Estimated)
            .map_err(text)
    }
}
