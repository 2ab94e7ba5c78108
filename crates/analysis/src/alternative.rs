//! A built-in rule that has a safe step on a problem where TD has none.

use surestep_answer::Stage;
use surestep_limits::{Finder, Limits, Wanted};
use surestep_moments::predict::{Options, Precision, Predictor, WORK_PER_SECOND};
use surestep_rule::{BuiltIn, Family};
use surestep_sa::rule::RuleSource;
use surestep_sa::{EdgeModel, Schedule};
use surestep_stacked::{RuleMeans, with_rule};

use crate::context::Context;

/// The shares of a limit at which a rule is tried.
const SHARES: [f64; 4] = [0.6, 0.2, 0.05, 0.01];

/// The name and the limits of the rule whose safe steps give the least error, of those that
/// the budget reaches. TD's own limits have left their budget unused.
pub fn best(context: &Context<'_>) -> Option<(String, Limits)> {
    let problem = &context.problem;
    let setting = problem
        .setting
        .filter(|setting| setting.family() == Family::Td)?;
    let plain = context.lsa().filter(|_| problem.is_plain())?;
    let seconds = 0.25 * context.budget.seconds(Stage::Limits);
    let solve = |built_in: BuiltIn| {
        context.monitor.check().ok()?;
        let rule = built_in.rule();
        let source = RuleSource::apply(plain.source(), &rule, setting).ok()?;
        source
            .rule()
            .filter(|source| RuleMeans::seconds(source) <= seconds)?;
        let lsa = with_rule(plain, &rule, setting).ok()?;
        let finder = Finder::new(&lsa)
            .wanted(Wanted::MEAN_SQUARE)
            .seconds(seconds);
        finder.obstacle().ok()?.is_none().then_some(())?;
        // Only an exact model can show that a rule's step is safe.
        let model = context.model_of(&lsa).ok()?;
        let limits = finder.model(&model).find().ok()?;
        let safe = limits.mean_square?.proved.step;
        (safe > 0.0).then(|| {
            (
                (
                    least_error(&model, safe, context.goal.steps, seconds),
                    -safe,
                ),
                built_in.name().to_owned(),
                limits,
            )
        })
    };
    let candidates = BuiltIn::all().filter(|rule| rule.family() == Family::Td);
    let (_, name, limits) = candidates
        .filter_map(solve)
        .min_by(|(a, ..), (b, ..)| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)))?;
    Some((name, limits))
}

/// The least error after so many `steps`, among a few step sizes below the `limit`. It is infinite if
/// none can be found within the `seconds`.
fn least_error(model: &EdgeModel, limit: f64, steps: u64, seconds: f64) -> f64 {
    let options = Options {
        precision: Precision::Search,
        budget: seconds * WORK_PER_SECOND / SHARES.len() as f64,
        known_stable: true,
        ..Options::default()
    };
    let predictor = Predictor::new(model).ok();
    let error = |share: &f64| {
        let schedule = Schedule::constant(share * limit).ok()?;
        let last = predictor
            .as_ref()?
            .errors(&schedule, steps, &options)
            .ok()?
            .last;
        Some(last.loss.map_or(last.mse, |loss| loss.total))
    };
    SHARES
        .iter()
        .filter_map(error)
        .fold(f64::INFINITY, f64::min)
}
