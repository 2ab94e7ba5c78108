//! A built-in rule that has a safe step on a problem where TD has none.

use surestep_answer::{Alternative, Loss, Stage};
use surestep_limits::{Finder, Wanted};
use surestep_rule::{BuiltIn, Family};
use surestep_sa::rule::RuleSource;
use surestep_stacked::RuleMeans;

use super::exact::{Exact, Shape};
use crate::context::Context;
use crate::limits::in_answer;

/// The rule whose safe steps give the least error, of those that the budget reaches. It spends the
/// budget of the limits, which TD did not need.
pub fn best_alternative(context: &Context<'_>) -> Option<Alternative> {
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
        let mut lsa = surestep_stacked::with_rule(plain, &rule, setting).ok()?;
        if context.goal.criterion.loss == Loss::Projected {
            let loss = crate::projected::loss(plain, lsa.theta_star().ok()?).ok()?;
            lsa = lsa.with_prediction_loss(loss).ok()?;
        }
        let finder = Finder::new(&lsa)
            .wanted(Wanted::MEAN_SQUARE)
            .seconds(seconds);
        finder.obstacle().ok()?.is_none().then_some(())?;
        // Only an exact model can show that a rule's step is safe.
        let model = context.model_of(&lsa).ok()?;
        let limit = in_answer(context, &finder.model(&model).find().ok()?)
            .mean_square
            .filter(|limit| limit.stable_up_to > 0.0)?;
        let safe = limit.stable_up_to;
        let error = Exact::of_model(context, &model, context.goal, safe, Shape::Constant)
            .filter(|exact| exact.least_seconds <= seconds)
            .and_then(|exact| {
                let search = exact.best_constant(exact.least_seconds).ok()?;
                Some(search.trial_at(search.best())?.error)
            });
        let algorithm = built_in.name().to_owned();
        Some((
            error.unwrap_or(f64::INFINITY),
            Alternative { algorithm, limit },
        ))
    };
    let candidates = BuiltIn::all().filter(|rule| rule.family() == Family::Td);
    // Among rules whose errors are past the budget, the largest limit wins.
    let (_, best) = candidates.filter_map(solve).min_by(|a, b| {
        let by_limit = b.1.limit.stable_up_to.total_cmp(&a.1.limit.stable_up_to);
        a.0.total_cmp(&b.0).then(by_limit)
    })?;
    Some(best)
}
