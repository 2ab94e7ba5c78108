//! What only an LMS filter has: the Wiener solution, the textbooks' rules, and a replay.

use surestep_sa::Schedule;

use super::Analysis;
use surestep_answer::{Answer, Figure, FilterSummary, Replay, Rule, Verdict};
use surestep_lms::Filter;

impl Analysis<'_> {
    /// Judges the rules where the limit is known, and replays the recording at the `recommended` step.
    pub(super) fn add_filter(&self, answer: &mut Answer, recommended: Option<&Schedule>) {
        let Some(filter) = self.problem.solution().ok().and_then(|s| s.filter()) else {
            return;
        };
        let replay = |schedule: &Schedule| {
            let replay = filter.replay(schedule)?;
            Some(Replay {
                step: schedule.largest_step(),
                mean_squared_error: Some(replay.mean_squared_error),
                largest_error: Some(replay.largest_error),
                weights: replay.weights.into_iter().map(Some).collect(),
            })
        };
        answer.filter = Some(FilterSummary {
            wiener: filter.wiener().to_vec(),
            minimum_error: filter.minimum_error(),
            desired_power: filter.desired_power(),
            rules: answer
                .safe_limit()
                .map(|limit| rules(filter, limit))
                .unwrap_or_default(),
            replay: recommended.and_then(replay),
        });
    }
}

fn rules(filter: &Filter, limit: Figure) -> Vec<Rule> {
    let textbook = filter.rules();
    let rule = |name: &str, step: f64| {
        let replay = Schedule::constant(step)
            .ok()
            .and_then(|schedule| filter.replay(&schedule));
        let peak_error = replay.map(|replay| replay.largest_error / filter.desired_power().sqrt());
        // A rule allows the steps below its own, so one that equals the limit is right.
        let verdict = match limit.admits(step * (1.0 - 1e-6)) {
            _ if textbook
                .any_order
                .is_some_and(|proved| step <= proved * (1.0 + 1e-12)) =>
            {
                Verdict::SafeInAnyOrder
            }
            Some(true) => Verdict::Safe,
            Some(false) => Verdict::Unsafe,
            None => Verdict::Doubtful,
        };
        let peak_error = peak_error
            .filter(|ratio| !ratio.is_nan())
            .map(|ratio| ratio.min(f64::MAX));
        Rule {
            name: name.to_owned(),
            step,
            verdict,
            peak_error,
        }
    };
    let mut rules = vec![
        rule("2/λ_max", textbook.eigenvalue),
        rule("2/tr R", textbook.trace),
        rule("2/(3·tr R)", textbook.third_of_trace),
    ];
    rules.extend(textbook.any_order.map(|step| rule("2/max‖u‖²", step)));
    rules
}
