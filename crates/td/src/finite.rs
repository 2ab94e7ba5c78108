//! TD on a finite reward process, and the true values that it is judged against.

use std::sync::Arc;

use surestep_sa::check::check_size;
use surestep_sa::source::RankOneChain;
use surestep_sa::{FeatureLayout, FeatureTable, Lsa, QuadraticLoss, sparse_fixed_point};

use crate::absorbing::{can_end, moves, reach};
use crate::error::Error;
use crate::method::{Td, TdProblem};
use crate::note::Note;
use crate::process::{Next, RewardProcess, Transition};

impl Td {
    /// TD on a finite process, with one row of `features` for each state.
    ///
    /// `A`, `b` and `θ*` are exact for every `λ` and `τ`. Tabular TD(0) stays sparse throughout.
    pub fn on_process(
        &self,
        process: &RewardProcess,
        features: impl Into<Arc<FeatureTable>>,
    ) -> Result<TdProblem, Error> {
        let features = features.into();
        let chain = process.chain();
        check_size(
            "the number of feature rows",
            features.rows(),
            process.states(),
        )?;
        let ends = |step: &Transition| {
            chain.recurrent()[step.from] && step.probability > 0.0 && step.to == Next::Terminal
        };
        let recurrent_state = chain.recurrent().iter().position(|&recurrent| recurrent);
        self.check_ending(process.transitions().iter().any(ends), recurrent_state)?;
        let source = RankOneChain::new(
            chain.clone(),
            process.data(),
            features.clone(),
            self.discount(),
            self.trace(),
        )?;
        let lsa = Lsa::finite(source, Some(self.theta0(features.dimension())?))?;

        let mut notes = process.notes.clone();
        let Ok(theta_star) = lsa.theta_star() else {
            return Ok(TdProblem::new(lsa, notes, None));
        };
        let fitted: Vec<f64> = (0..features.rows())
            .map(|x| features.row(x).dot(theta_star))
            .collect();
        let target = TargetPolicy::new(process);
        let is_exact = matches!(features.layout(), FeatureLayout::OneHot)
            && self.trace().is_none()
            && target.steps.iter().all(|step| chain.recurrent()[step.from]);
        let values = target.values(self.discount(), &fitted, is_exact, &mut notes);
        let targets = values.as_ref().unwrap_or(&fitted);
        let weights = self.state_weights.on(chain.stationary())?;
        let counted = weights
            .iter()
            .enumerate()
            .filter(|&(_, &share)| share > 0.0);
        let terms = counted.map(|(state, &share)| (state, share, targets[state]));
        let loss = QuadraticLoss::least_squares(&features, terms, theta_star)?;
        Ok(TdProblem::new(
            lsa.with_prediction_loss(loss)?,
            notes,
            values,
        ))
    }
}

/// The steps that the target policy can take from the visited states, through cuts too.
struct TargetPolicy {
    steps: Vec<Transition>,
    /// Whether each state's value matters.
    needed: Vec<bool>,
    /// Whether a step leaves each state.
    known: Vec<bool>,
    can_run_for_ever: bool,
}

impl TargetPolicy {
    fn new(process: &RewardProcess) -> Self {
        let states = process.states();
        let mut steps = process.transitions().to_vec();
        steps.retain(|step| step.probability > 0.0 && step.weight > 0.0);
        let mut known = vec![false; states];
        steps.iter().for_each(|step| known[step.from] = true);
        let visited = (0..states).filter(|&state| process.chain().reachable()[state]);
        let needed = reach(states, moves(&steps), visited);
        let can_end = can_end(states, &steps, |state| !known[state]);
        steps.retain(|step| needed[step.from]);
        Self {
            can_run_for_ever: (0..states).any(|state| needed[state] && !can_end[state]),
            steps,
            needed,
            known,
        }
    }

    /// The solution of Bellman's equation, if it has one. A state that no step leaves keeps its
    /// `fitted` value, and `is_exact` says that the other states' are already the solution.
    fn values(
        &self,
        discount: f64,
        fitted: &[f64],
        is_exact: bool,
        notes: &mut Vec<Note>,
    ) -> Option<Vec<f64>> {
        let solution = match is_exact {
            _ if discount == 1.0 && self.can_run_for_ever => None,
            true => Some(fitted.to_vec()),
            false => self.solve(discount, fitted),
        };
        let Some(values) = solution else {
            notes.push(Note::ErrorAgainstFit);
            return None;
        };
        let unknown = |state: usize| self.needed[state] && !self.known[state];
        notes.extend(Note::on_states(Note::UnknownValues, fitted.len(), unknown));
        let if_needed = |(value, &needed)| if needed { value } else { f64::NAN };
        Some(
            values
                .into_iter()
                .zip(&self.needed)
                .map(if_needed)
                .collect(),
        )
    }

    /// The values are the `θ*` of tabular TD(0), however often each state is drawn.
    fn solve(&self, discount: f64, fitted: &[f64]) -> Option<Vec<f64>> {
        let mut entries = Vec::with_capacity(self.steps.len() + fitted.len());
        let mut diagonal = vec![0.0; fitted.len()];
        let mut vector = diagonal.clone();
        for step in &self.steps {
            let share = step.probability * step.weight;
            diagonal[step.from] += share;
            vector[step.from] += share * step.reward;
            entries.extend((step.to.state()).map(|to| (step.from, to, -discount * share)));
        }
        for (state, mut share) in diagonal.into_iter().enumerate() {
            if share == 0.0 {
                share = 1.0;
                vector[state] = fitted[state] * f64::from(self.needed[state]);
            }
            entries.push((state, state, share));
        }
        sparse_fixed_point(entries, &vector).filter(|values| values.iter().all(|v| v.is_finite()))
    }
}
