//! The reward process on which TD evaluates a policy.

use surestep_markov::Distribution;
use surestep_sa::check::check_size;

use crate::absorbing::{Absorbing, reachable};
use crate::decision::{DecisionError, DecisionProcess, Policy, check_count};
use crate::error::{Error, check_state};
use crate::process::{Next, RewardProcess, Transition};

/// What TD is to estimate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Values {
    /// The value `v(x)` of each state.
    #[default]
    States,
    /// The value `q(x, a)` of each action, as SARSA predicts it. A pair is then a state of the process,
    /// and the ratio `ρ` of a step is that of the action that follows it.
    Actions,
}

impl DecisionProcess {
    fn check_shape(&self, policy: &Policy) -> Result<(), Error> {
        let name = "the number of a policy's actions";
        check_size(name, policy.actions, self.actions)?;
        let size = policy.probabilities.len();
        Ok(check_size(
            "the size of a policy",
            size,
            self.states * self.actions,
        )?)
    }

    /// Begins to describe an evaluation in which this policy chooses the actions.
    pub fn under<'a>(&'a self, behaviour: &'a Policy) -> EvaluationBuilder<'a> {
        EvaluationBuilder {
            decisions: self,
            behaviour,
            target: behaviour,
            start: None,
            values: Values::States,
        }
    }
}

/// A decision process under a policy, from [`DecisionProcess::under`].
#[derive(Clone, Debug)]
#[must_use]
pub struct EvaluationBuilder<'a> {
    decisions: &'a DecisionProcess,
    behaviour: &'a Policy,
    target: &'a Policy,
    start: Option<Distribution>,
    values: Values,
}

impl<'a> EvaluationBuilder<'a> {
    /// Learns the values of another policy, through importance ratios.
    pub fn target(self, target: &'a Policy) -> Self {
        Self { target, ..self }
    }

    /// Begins episodes in these states. The default is the stationary distribution.
    pub fn start(self, start: Option<Distribution>) -> Self {
        Self { start, ..self }
    }

    /// Chooses between the values of states, the default, and those of actions.
    pub fn values(self, values: Values) -> Self {
        Self { values, ..self }
    }

    /// Checks the policies in the states that can be reached, and lists the transitions.
    pub fn evaluation(self) -> Result<Evaluation, DecisionError> {
        let decisions = self.decisions;
        decisions.check_shape(self.behaviour)?;
        decisions.check_shape(self.target)?;
        check_start(self.start.as_ref(), decisions.states)?;
        let weighed = |&(action, step): &(usize, Transition)| Transition {
            probability: step.probability * self.behaviour.row(step.from)[action],
            weight: step.weight * self.ratio(step.from, action),
            ..step
        };
        let steps: Vec<Transition> = decisions.outcomes.iter().map(weighed).collect();
        let reached = reachable(decisions.states, &steps, self.start.as_ref());
        self.check_policies(&steps, &reached)?;
        // A policy may be anything in a state that is never reached.
        let is_sound = |state| self.unavailable(state).is_none();
        let sound: Vec<bool> = (0..decisions.states).map(is_sound).collect();
        let taken = steps
            .into_iter()
            .enumerate()
            .filter(|(_, step)| step.probability > 0.0 && sound[step.from]);
        let (rows, steps) = taken.unzip();
        let by_state = Evaluation::with_rows(decisions.states, steps, rows, self.start.clone())?;
        Ok(match self.values {
            Values::States => by_state,
            Values::Actions => self.by_action(by_state, &reached)?,
        })
    }

    /// The first action that the behaviour takes in a state, although it has no outcomes there.
    fn unavailable(&self, state: usize) -> Option<usize> {
        let mut taken = self.behaviour.taken(state).map(|(action, _)| action);
        taken.find(|&action| !self.decisions.has(state, action))
    }

    fn ratio(&self, state: usize, action: usize) -> f64 {
        match self.behaviour.row(state)[action] {
            0.0 => 0.0,
            share => self.target.row(state)[action] / share,
        }
    }

    fn check_policies(&self, steps: &[Transition], reached: &[bool]) -> Result<(), DecisionError> {
        let decisions = self.decisions;
        let mut is_active = vec![false; decisions.states];
        for (_, step) in &decisions.outcomes {
            let acts = step.to != Next::State(step.from) || step.reward != 0.0;
            is_active[step.from] |= step.probability > 0.0 && acts;
        }
        for state in (0..decisions.states).filter(|&state| reached[state]) {
            if !(0..decisions.actions).any(|action| decisions.has(state, action)) {
                let leads_there = |step: &Transition| {
                    reached[step.from] && step.probability > 0.0 && step.to.state() == Some(state)
                };
                let row = steps.iter().position(leads_there);
                return Err(Error::DeadEnd { state, row }.into());
            }
            let [behaviour, target] = [self.behaviour, self.target];
            if behaviour.taken(state).next().is_none() {
                return Err(DecisionError::NoAction(state));
            }
            if target.taken(state).next().is_none() {
                return Err(DecisionError::NoTargetAction(state));
            }
            if let Some(action) = self.unavailable(state) {
                return Err(DecisionError::Unavailable(state, action));
            }
            let uncovered = target
                .taken(state)
                .find(|taken| behaviour.row(state)[taken.0] == 0.0);
            // Where no action does anything, it does not matter which the target takes.
            if let Some((action, _)) = uncovered.filter(|_| is_active[state]) {
                return Err(DecisionError::Uncovered(state, action));
            }
        }
        Ok(())
    }

    /// The process on pairs, from that on states.
    fn by_action(&self, by_state: Evaluation, reached: &[bool]) -> Result<Evaluation, Error> {
        let decisions = self.decisions;
        let original = |state: usize| by_state.subjects[state].state;
        let pairs = by_state.subjects.iter().flat_map(|&Subject { state, .. }| {
            let available =
                (0..decisions.actions).filter(move |&action| decisions.has(state, action));
            available.map(move |action| Subject {
                state,
                action: Some(action),
            })
        });
        let subjects: Vec<Subject> = pairs.collect();
        let number = |state: usize, action: usize| {
            subjects.partition_point(|other| (other.state, other.action) < (state, Some(action)))
        };
        let mut transitions = Vec::new();
        let mut rows = Vec::new();
        for (step, &row) in by_state.transitions.iter().zip(&by_state.rows) {
            let (action, outcome) = decisions.outcomes[row];
            if !reached[outcome.from] {
                continue;
            }
            let from = number(outcome.from, action);
            match step.to.state().map(original) {
                None => transitions.push(Transition {
                    from,
                    to: Next::Terminal,
                    ..outcome
                }),
                Some(next) => {
                    for (action, share) in self.behaviour.taken(next) {
                        transitions.push(Transition {
                            from,
                            to: step.to.renumbered(|_| number(next, action)),
                            probability: outcome.probability * share,
                            weight: outcome.weight * self.ratio(next, action),
                            ..outcome
                        });
                    }
                }
            }
            rows.resize(transitions.len(), row);
            check_count(
                "the number of transitions between pairs of a state and an action",
                rows.len(),
            )?;
        }
        let start = by_state.start.as_ref().map(|start| {
            Distribution::new(start.iter().flat_map(|(state, share)| {
                let state = original(state);
                self.behaviour
                    .taken(state)
                    .map(move |(action, taken)| (number(state, action), share * taken))
            }))
        });
        Ok(Evaluation {
            start: start.transpose()?,
            transitions,
            rows,
            subjects,
            absorbing: by_state.absorbing,
        })
    }
}

/// What a state of an [`Evaluation`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    /// The state, as the caller numbered it.
    pub state: usize,
    /// The action, where the values are those of actions.
    pub action: Option<usize>,
}

/// The transitions on which TD runs, and where each came from. [`Absorbing`] states have become the
/// ends of episodes, and are left out.
#[derive(Clone, Debug)]
pub struct Evaluation {
    transitions: Vec<Transition>,
    rows: Vec<usize>,
    subjects: Vec<Subject>,
    start: Option<Distribution>,
    absorbing: Option<Absorbing>,
}

impl Evaluation {
    /// Of a process that has no actions. The arguments are those of [`RewardProcess::new`].
    pub fn of_chain(
        states: usize,
        transitions: Vec<Transition>,
        start: Option<Distribution>,
    ) -> Result<Self, Error> {
        for (row, step) in transitions.iter().enumerate() {
            step.check(row, states)?;
        }
        check_start(start.as_ref(), states)?;
        let rows = (0..transitions.len()).collect();
        Self::with_rows(states, transitions, rows, start)
    }

    fn with_rows(
        states: usize,
        mut transitions: Vec<Transition>,
        mut rows: Vec<usize>,
        mut start: Option<Distribution>,
    ) -> Result<Self, Error> {
        let absorbing = Absorbing::find(states, &transitions, start.as_ref());
        let mut kept: Vec<usize> = (0..states).collect();
        if let Some(absorbing) = &absorbing {
            let renumbered = |(step, row)| Some((absorbing.transition(step)?, row));
            (transitions, rows) = transitions
                .into_iter()
                .zip(rows)
                .filter_map(renumbered)
                .unzip();
            start = start.map(|start| absorbing.start(&start)).transpose()?;
            kept = absorbing.others().collect();
        }
        let subject = |state| Subject {
            state,
            action: None,
        };
        Ok(Self {
            subjects: kept.into_iter().map(subject).collect(),
            transitions,
            rows,
            start,
            absorbing,
        })
    }

    /// The reward process. Its states, and those that its errors name, are the [`subjects`](Self::subjects).
    pub fn process(&self) -> Result<RewardProcess, Error> {
        RewardProcess::new(
            self.subjects.len(),
            self.transitions.clone(),
            self.start.clone(),
        )
    }

    /// What each state of the process stands for, in order of state and then of action.
    pub fn subjects(&self) -> &[Subject] {
        &self.subjects
    }

    /// For each transition of the process, the index of the caller's from which it comes.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// The states that were found to end episodes.
    pub fn absorbing(&self) -> Option<&Absorbing> {
        self.absorbing.as_ref()
    }
}

fn check_start(start: Option<&Distribution>, states: usize) -> Result<(), Error> {
    let mut named = start.into_iter().flat_map(Distribution::states);
    named.try_for_each(|&state| check_state("a start state", state, states))
}
