use surestep_markov::{Distribution, Edge, FiniteChain, Target};
use surestep_sa::source::{RankOneEdge, StartedChain};

use crate::error::{Error, check, check_not_negative, check_outcome, check_state};
use crate::note::Note;

/// How far from 1 a sum of rounded probabilities may be. The margin admits 0.98 and 1.02 themselves.
pub(crate) const ROUNDING: f64 = 0.02 + 1e-12;

/// A sum this close to 1 was written with all its digits, and is not worth a note.
pub(crate) const UNREMARKABLE: f64 = 1e-9;

/// Where a transition leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Next {
    /// To this state.
    State(usize),
    /// The episode ends. The next features count as zero, the trace is cleared, and the process
    /// restarts without spending a step.
    Terminal,
    /// The episode is cut short on arriving at this state. The state's features still count, but
    /// the trace is cleared and the process restarts.
    Cut(usize),
}

impl Next {
    /// The state whose features count.
    pub fn state(self) -> Option<usize> {
        match self {
            Next::State(state) | Next::Cut(state) => Some(state),
            Next::Terminal => None,
        }
    }

    /// The same kind of step, to the state with a new number.
    pub(crate) fn renumbered(self, number: impl FnOnce(usize) -> usize) -> Self {
        match self {
            Next::State(state) => Next::State(number(state)),
            Next::Cut(state) => Next::Cut(number(state)),
            Next::Terminal => Next::Terminal,
        }
    }
}

/// One way to leave a state. A pair of states may have several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition {
    /// The state that it leaves.
    pub from: usize,
    /// Where it leads.
    pub to: Next,
    /// Its probability under the behaviour policy, given `from`.
    pub probability: f64,
    /// The reward.
    pub reward: f64,
    /// The importance ratio `ρ` of the target policy to the behaviour; 1 on policy.
    pub weight: f64,
}

impl Transition {
    /// An on-policy transition.
    pub fn new(from: usize, to: Next, probability: f64, reward: f64) -> Self {
        Self {
            from,
            to,
            probability,
            reward,
            weight: 1.0,
        }
    }

    /// The stand-in for the transitions of a state that has none.
    fn filler(from: usize) -> Self {
        Self::new(from, Next::Terminal, 1.0, 0.0)
    }

    fn edge(self) -> Edge {
        let to = match self.to {
            Next::State(state) => Target::State(state),
            Next::Cut(_) | Next::Terminal => Target::Restart(0),
        };
        Edge {
            from: self.from,
            to,
            probability: self.probability,
        }
    }

    /// What a learner sees, where each state has the feature row of its own index.
    fn datum(self) -> RankOneEdge {
        let next_row = self.to.state().map(|state| state as u32);
        RankOneEdge {
            row: self.from as u32,
            next_row,
            reward: self.reward,
            weight: self.weight,
        }
    }

    pub(crate) fn check(&self, row: usize, states: usize) -> Result<(), Error> {
        for state in self.to.state().into_iter().chain([self.from]) {
            check_state("a state", state, states).map_err(|error| error.at_row(row))?;
        }
        check_not_negative("the probability", self.probability)
            .map_err(|error| error.at_row(row))?;
        check_outcome(row, self.reward, self.weight)
    }
}

/// A finite Markov reward process: a Markov decision process under a fixed policy.
#[derive(Clone, Debug)]
pub struct RewardProcess {
    /// In the order of the chain's first edges.
    transitions: Vec<Transition>,
    chain: StartedChain,
    pub(crate) notes: Vec<Note>,
}

impl RewardProcess {
    /// The process on the states `0..states`. Every episode begins with a draw from `start`. A
    /// process whose episodes never end may go without, and starts from its stationary law.
    ///
    /// Probabilities that sum to 1 within 0.02 are renormalised. A state that is out of reach needs
    /// no transitions. A state that is never left is taken as it is; [`Evaluation::of_chain`](crate::Evaluation::of_chain)
    /// reads it as the end of an episode.
    pub fn new(
        states: usize,
        transitions: Vec<Transition>,
        start: Option<Distribution>,
    ) -> Result<Self, Error> {
        let mut process = Self::of_sample(states, transitions, start)?;
        let reachable = process.chain.reachable();
        let mut means = vec![0.0; states];
        for step in &process.transitions {
            means[step.from] += step.probability * step.weight;
        }
        let unbalanced = |state: usize| reachable[state] && (means[state] - 1.0).abs() > ROUNDING;
        process
            .notes
            .extend(Note::on_states(Note::UnbalancedWeights, states, unbalanced));
        Ok(process)
    }

    /// [`new`](Self::new) without the note on weights, which in a sample never average to 1 exactly.
    pub(crate) fn of_sample(
        states: usize,
        mut transitions: Vec<Transition>,
        start: Option<Distribution>,
    ) -> Result<Self, Error> {
        if transitions.is_empty() {
            return Err(Error::NoTransitions);
        }
        let fits = states <= FiniteChain::MAX_SIZE;
        check("the number of states", states as f64, "below 2^31", fits)?;
        let sums = normalise(states, &mut transitions)?;
        let ends = |step: &Transition| step.probability > 0.0 && !matches!(step.to, Next::State(_));
        if let (None, Some(row)) = (&start, transitions.iter().position(ends)) {
            return Err(Error::NoStart { row });
        }
        let listed = (0..states)
            .filter(|&state| sums[state] > 0.0)
            .map(|state| (state, 1.0));
        let origin = start
            .clone()
            .map_or_else(|| Distribution::new(listed), Ok)?;
        let kernel = kernel(&transitions, &sums, &origin)?;
        check_dead_ends(&transitions, &sums, &kernel, &origin)?;
        // A state with no transitions restarts from `origin`, so it adds no closed class.
        let chain = StartedChain::new(kernel, start)?;

        let reachable = chain.reachable();
        let recurrent = chain.recurrent();
        let notes = [
            Note::on_states(Note::Renormalised, states, |x| {
                sums[x] > 0.0 && (sums[x] - 1.0).abs() > UNREMARKABLE
            }),
            Note::on_states(Note::Unvisited, states, |x| sums[x] > 0.0 && !reachable[x]),
            Note::on_states(Note::Transient, states, |x| reachable[x] && !recurrent[x]),
        ];
        Ok(Self {
            transitions,
            chain,
            notes: notes.into_iter().flatten().collect(),
        })
    }

    /// The number of states, visited or not.
    pub fn states(&self) -> usize {
        self.chain.kernel().states()
    }

    /// The transitions in the order given, renormalised.
    pub fn transitions(&self) -> &[Transition] {
        &self.transitions
    }

    /// The behaviour's chain with its restarts, its start and its stationary distribution `π`.
    pub fn chain(&self) -> &StartedChain {
        &self.chain
    }

    /// One datum for each edge of the chain.
    pub(crate) fn data(&self) -> Vec<RankOneEdge> {
        let fillers = self.chain.kernel().edges()[self.transitions.len()..].iter();
        let fillers = fillers.map(|edge| Transition::filler(edge.from));
        let steps = self.transitions.iter().copied().chain(fillers);
        steps.map(Transition::datum).collect()
    }
}

/// Checks the transitions, scales each state's to sum to 1, and returns the sums as they were.
fn normalise(states: usize, transitions: &mut [Transition]) -> Result<Vec<f64>, Error> {
    let mut sums = vec![0.0; states];
    for (row, step) in transitions.iter().enumerate() {
        step.check(row, states)?;
        sums[step.from] += step.probability;
    }
    for (row, step) in transitions.iter_mut().enumerate() {
        let state = step.from;
        let sum = sums[state];
        if (sum - 1.0).abs() > ROUNDING {
            return Err(Error::RowSum { state, row, sum });
        }
        step.probability /= sum;
    }
    Ok(sums)
}

/// An edge for each transition, then a restart from each state that has none.
fn kernel(
    transitions: &[Transition],
    sums: &[f64],
    start: &Distribution,
) -> Result<FiniteChain, Error> {
    let unlisted = (0..sums.len()).filter(|&state| sums[state] == 0.0);
    let fillers = unlisted.map(Transition::filler);
    let steps = transitions.iter().copied().chain(fillers);
    let edges: Vec<Edge> = steps.map(Transition::edge).collect();
    let restarts = edges.iter().any(|edge| edge.to == Target::Restart(0));
    let restarts = Vec::from_iter(restarts.then(|| start.clone()));
    Ok(FiniteChain::new(sums.len(), edges, restarts)?)
}

fn check_dead_ends(
    transitions: &[Transition],
    sums: &[f64],
    kernel: &FiniteChain,
    start: &Distribution,
) -> Result<(), Error> {
    if !sums.contains(&0.0) {
        return Ok(());
    }
    let reachable = kernel.structure(start).reachable;
    let Some(state) = (0..sums.len()).find(|&state| reachable[state] && sums[state] == 0.0) else {
        return Ok(());
    };
    let leads_there = |step: &Transition| {
        reachable[step.from] && step.probability > 0.0 && step.to == Next::State(state)
    };
    Err(Error::DeadEnd {
        state,
        row: transitions.iter().position(leads_there),
    })
}
