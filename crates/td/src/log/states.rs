//! A stream of transitions between named states, and the process that it suggests.

use foldhash::HashMap;
use rand::RngExt;
use rand_distr::Gamma;
use surestep_markov::{Distribution, FiniteChain, Rng};

use super::end_states::EndStates;
use super::outcomes::{Outcomes, weight_bin};
use crate::error::{Error, check, check_outcome};
use crate::note::Note;
use crate::process::{Next, RewardProcess, Transition};

/// Counts a stream of transitions between named states, in memory proportional to the distinct ones.
///
/// ```
/// use surestep_td::{FeatureTable, Next, StateLog, Td};
///
/// // Episodes that are cut after five steps have not ended: the value is 1/(1 − 0.9).
/// let mut log = StateLog::default();
/// for step in 1..=100 {
///     log.push(0, 1.0, if step % 5 == 0 { Next::Cut(0) } else { Next::State(0) }, 1.0)?;
/// }
/// let problem = Td::new(0.9)?.on_process(log.finish()?.process(), FeatureTable::one_hot(1))?;
/// assert!((problem.lsa.theta_star()?[0] - 10.0).abs() < 1e-12);
/// # Ok::<(), surestep_td::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct StateLog {
    /// The rows so far, by their states and the bin of their weight.
    outcomes: HashMap<(usize, Next, u32), Outcomes>,
    /// The caller's ids, in the order in which they are first left.
    ids: Vec<usize>,
    /// By id: the episodes that began there, or `None` if no row has left it yet.
    starts: Vec<Option<u64>>,
    /// The last row, which is held back until the next one shows whether its episode goes on.
    open: Option<Transition>,
    end_states: EndStates,
    rows: usize,
    cuts: u64,
    jumps: u64,
}

impl StateLog {
    /// Takes the `end_states` to end episodes. They are left out of the process.
    #[must_use]
    pub fn with_end_states(self, end_states: EndStates) -> Self {
        Self { end_states, ..self }
    }

    /// Adds the next row. States are numbered by the caller, from 0 and without large gaps.
    ///
    /// If the row does not start where the last one ended, that one's episode was cut short.
    pub fn push(
        &mut self,
        state: usize,
        reward: f64,
        next: Next,
        weight: f64,
    ) -> Result<(), Error> {
        let largest = state.max(next.state().unwrap_or(0));
        let fits = largest < FiniteChain::MAX_SIZE;
        check("a state", largest as f64, "below 2^31", fits)
            .map_err(|error| error.at_row(self.rows))?;
        check_outcome(self.rows, reward, weight)?;
        self.rows += 1;
        if largest >= self.starts.len() {
            self.starts.resize(largest + 1, None);
        }
        let goes_on = self.open.is_some_and(|row| row.to == Next::State(state));
        self.jumps += u64::from(self.open.is_some() && !goes_on);
        self.close(if goes_on { Next::State } else { Next::Cut });
        *self.starts[state].get_or_insert_with(|| {
            self.ids.push(state);
            0
        }) += u64::from(!goes_on);
        let row = Transition {
            weight,
            ..Transition::new(state, next, 1.0, reward)
        };
        match next {
            Next::State(_) => self.open = Some(row),
            _ => self.count(row),
        }
        self.cuts += u64::from(matches!(next, Next::Cut(_)));
        Ok(())
    }

    /// The distinct transitions counted so far, which memory grows with.
    pub fn distinct(&self) -> usize {
        self.outcomes.len()
    }

    /// Ends the current episode. Unless its last row was terminal, it was cut short.
    pub fn end_episode(&mut self) {
        self.cuts += u64::from(self.open.is_some());
        self.close(Next::Cut);
    }

    /// Ends the current episode, if one is open, and makes its last row terminal.
    pub fn terminate(&mut self) {
        self.close(|_| Next::Terminal);
    }

    /// Counts the open row, where `next` says what arriving at its state meant.
    fn close(&mut self, next: fn(usize) -> Next) {
        if let Some(row) = self.open.take() {
            let to = row.to.state().map_or(row.to, next);
            self.count(Transition { to, ..row });
        }
    }

    fn count(&mut self, row: Transition) {
        let key = (row.from, row.to, weight_bin(row.weight));
        self.outcomes
            .entry(key)
            .or_default()
            .add(row.reward, row.weight);
    }

    /// The empirical process. The end of the log cuts its last episode short, so no state is a trap,
    /// and `π` is the share of the rows that leave each state.
    pub fn finish(mut self) -> Result<EmpiricalProcess, Error> {
        self.close(Next::Cut);
        let mut counted = self.take_transitions();
        if counted.is_empty() {
            return Err(Error::NoTransitions);
        }
        let began = |&id: &usize| self.starts[id].unwrap_or(0) as f64;
        let beginnings: Vec<f64> = self.ids.iter().map(began).collect();
        let ends = self.end_states.find(&counted, &beginnings);
        counted.retain_mut(|step| ends.transition(*step).map(|kept| *step = kept).is_some());
        let ids: Vec<usize> = ends.others().map(|state| self.ids[state]).collect();
        let absorbing: Vec<usize> = ends.states().iter().map(|&state| self.ids[state]).collect();
        let beginnings: Vec<f64> = ids.iter().map(began).collect();

        let start = Distribution::from_dense(&beginnings)?;
        let mut process = fit(ids.len(), counted.clone(), start)?;
        // With absorbing states, most of what seemed to be cuts and jumps are ends.
        if absorbing.is_empty() {
            let notes = &mut process.notes;
            notes.extend((self.cuts > 0).then_some(Note::CutEpisodes(self.cuts)));
            notes.extend((self.jumps > 0).then_some(Note::Jumps(self.jumps)));
        }
        Ok(EmpiricalProcess {
            process,
            ids,
            absorbing,
            counted,
            beginnings,
            given_start: None,
            rows: self.rows,
        })
    }

    /// The transitions, with numbers of rows for probabilities, and with each state numbered by its
    /// place in `ids`. The states that are never left are added there.
    fn take_transitions(&mut self) -> Vec<Transition> {
        let mut numbers = vec![None; self.starts.len()];
        for (number, &id) in self.ids.iter().enumerate() {
            numbers[id] = Some(number);
        }
        let mut renumber = |id: usize| {
            *numbers[id].get_or_insert_with(|| {
                self.ids.push(id);
                self.ids.len() - 1
            })
        };
        let mut groups = Vec::from_iter(std::mem::take(&mut self.outcomes));
        // A seed's paths depend on this order, and so must not depend on that of the hash table.
        groups.sort_unstable_by_key(|&((from, to, bin), _)| {
            (from, to.state().unwrap_or(0), to == Next::Terminal, to, bin)
        });
        let mut counted = Vec::with_capacity(groups.len());
        for ((from, to, _), outcomes) in groups {
            let to = to.renumbered(&mut renumber);
            counted.extend(outcomes.summary(renumber(from), to));
        }
        counted
    }
}

/// The process whose probabilities are proportional to those of `counted`.
fn fit(
    states: usize,
    mut counted: Vec<Transition>,
    start: Distribution,
) -> Result<RewardProcess, Error> {
    let mut totals = vec![0.0; states];
    for step in &counted {
        totals[step.from] += step.probability;
    }
    for step in &mut counted {
        step.probability /= totals[step.from];
    }
    RewardProcess::of_sample(states, counted, Some(start))
}

/// The reward process fitted to a [`StateLog`].
///
/// Rows with the same states and nearly the same weight become at most two transitions, which
/// keep the mean, variance and skewness of their rewards.
#[derive(Clone, Debug)]
pub struct EmpiricalProcess {
    process: RewardProcess,
    ids: Vec<usize>,
    absorbing: Vec<usize>,
    /// The transitions, with numbers of rows for probabilities.
    counted: Vec<Transition>,
    /// The number of episodes that began in each state.
    beginnings: Vec<f64>,
    given_start: Option<Distribution>,
    rows: usize,
}

impl EmpiricalProcess {
    /// The process. Its states are in the order in which the log first leaves them, followed by
    /// those that it never leaves.
    pub fn process(&self) -> &RewardProcess {
        &self.process
    }

    /// The caller's id of each state of the process.
    pub fn ids(&self) -> &[usize] {
        &self.ids
    }

    /// The caller's id of each state that was taken to end episodes.
    pub fn absorbing(&self) -> &[usize] {
        &self.absorbing
    }

    /// The number of rows in the log.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of episodes in the log, whole or cut short.
    pub fn episodes(&self) -> usize {
        self.beginnings.iter().sum::<f64>() as usize
    }

    /// Begins episodes from `start`, a law over the states of the process, and not as the log does.
    pub fn with_start(self, start: Distribution) -> Result<Self, Error> {
        let mut process = fit(self.ids.len(), self.counted.clone(), start.clone())?;
        let of_log = |note: &&Note| matches!(note, Note::CutEpisodes(_) | Note::Jumps(_));
        process
            .notes
            .extend(self.process.notes.iter().filter(of_log).cloned());
        Ok(Self {
            process,
            given_start: Some(start),
            ..self
        })
    }

    /// One bootstrap replicate: the process that another log of this length might have given.
    ///
    /// The steps out of a state are independent draws, in an episodic log and in a continuing one.
    /// So each row gets an exponential weight (Rubin's Bayesian bootstrap), which costs one draw for
    /// each distinct transition and never loses a state.
    pub fn resample(&self, rng: &mut Rng) -> Result<RewardProcess, Error> {
        let mut redraw =
            |rows: f64| Gamma::new(rows, 1.0).map_or(0.0, |law| rng.sample(law).max(1e-100));
        let mut counted = self.counted.clone();
        for step in &mut counted {
            step.probability = redraw(step.probability);
        }
        let start = match &self.given_start {
            Some(start) => start.clone(),
            None => Distribution::new(self.beginnings.iter().copied().map(redraw).enumerate())?,
        };
        fit(self.ids.len(), counted, start)
    }
}
