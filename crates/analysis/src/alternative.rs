//! A built-in rule that has a safe step on a problem where TD has none.

use surestep_answer::Stage;
use surestep_limits::{Finder, Limits, Wanted};
use surestep_rule::{BuiltIn, Family};
use surestep_sa::rule::{RuleMeans, RuleSource};

use crate::context::Context;

/// The name and the limits of the rule whose steps are safe up to the largest size, of those that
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
        let lsa = plain.with_rule(&rule, setting).ok()?;
        let finder = Finder::new(&lsa)
            .wanted(Wanted::MEAN_SQUARE)
            .seconds(seconds);
        finder.obstacle().ok()?.is_none().then_some(())?;
        // Only an exact model can show that a rule's step is safe.
        let model = context.model_of(&lsa).ok()?;
        let limits = finder.model(&model).find().ok()?;
        let safe = limits.mean_square?.proved.step;
        (safe > 0.0).then(|| (safe, built_in.name().to_owned(), limits))
    };
    let candidates = BuiltIn::all().filter(|rule| rule.family() == Family::Td);
    let (_, name, limits) = candidates
        .filter_map(solve)
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some((name, limits))
}
