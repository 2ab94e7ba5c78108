use std::fmt;
use std::sync::Arc;

use surestep_markov::{Kernel, Rng};
use surestep_sa::source::{Path, Sampler};
use surestep_sa::{Observation, Row, Source, Trace, TraceRule, Update};

use crate::Td;

/// What TD is to learn on a kernel with this type of state.
///
/// ```
/// use surestep_markov::{Kernel, Rng};
/// use surestep_td::{Sampling, Task, Td};
///
/// struct Countdown;
///
/// impl Kernel for Countdown {
///     type State = u32;
///     fn step(&self, left: &mut u32, _: &mut Rng) { *left -= 1 }
/// }
///
/// impl Task<u32> for Countdown {
///     fn dimension(&self) -> usize { 1 }
///     fn start(&self, _: &mut Rng) -> u32 { 10 }
///     fn features(&self, left: &u32, out: &mut [f64]) { out[0] = f64::from(*left) }
///     fn reward(&self, _: &u32, _: &u32) -> f64 { 3.0 }
///     fn is_terminal(&self, left: &u32) -> bool { *left == 0 }
/// }
///
/// let sampled = Td::new(1.0)?.on_kernel(Countdown, Countdown, Sampling { steps: 10_000, seed: 0 })?;
/// assert!((sampled.theta_star[0].value - 3.0).abs() < 1e-9);
/// # Ok::<(), surestep_td::Error>(())
/// ```
pub trait Task<State>: Send + Sync {
    /// The number of features, `d`.
    fn dimension(&self) -> usize;

    /// Draws the first state of an episode.
    fn start(&self, rng: &mut Rng) -> State;

    /// Writes every entry of `ψ(state)`.
    fn features(&self, state: &State, out: &mut [f64]);

    /// The reward of a step.
    fn reward(&self, from: &State, to: &State) -> f64;

    /// Whether arriving at `state` ends the episode. The next one starts without spending a step.
    fn is_terminal(&self, _state: &State) -> bool {
        false
    }
}

impl Td {
    /// The updates of TD on any kernel, with no allocation per step and no means.
    /// `surestep_sa::Lsa::with_means` takes it where those are known.
    pub fn source<K, T>(&self, kernel: K, task: T) -> Source
    where
        K: Kernel + 'static,
        T: Task<K::State> + 'static,
    {
        let (discount, trace, dimension) = (self.discount(), self.trace(), task.dimension());
        Source::Custom(Arc::new(TaskSampler {
            kernel,
            task,
            dimension,
            discount,
            trace,
        }))
    }
}

struct TaskSampler<K, T> {
    kernel: K,
    task: T,
    dimension: usize,
    discount: f64,
    trace: TraceRule,
}

impl<K, T> fmt::Debug for TaskSampler<K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskSampler")
            .field("dimension", &self.dimension)
            .finish_non_exhaustive()
    }
}

impl<K: Kernel + 'static, T: Task<K::State> + 'static> Sampler for TaskSampler<K, T> {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn path(self: Arc<Self>, rng: &mut Rng) -> Box<dyn Path> {
        let (state, mut ahead) = (self.task.start(rng), vec![0.0; self.dimension]);
        self.task.features(&state, &mut ahead);
        let trace = Trace::new(self.trace, self.dimension);
        let walker = Walker {
            left: state.clone(),
            state,
            behind: ahead.clone(),
            ahead,
            trace,
        };
        Box::new(TaskPath {
            sampler: self,
            walker,
        })
    }
}

#[derive(Clone)]
struct Walker<State> {
    state: State,
    /// The state before it.
    left: State,
    /// The features of `state`, so that each state's are computed once.
    ahead: Vec<f64>,
    behind: Vec<f64>,
    trace: Trace,
}

struct TaskPath<K: Kernel, T> {
    sampler: Arc<TaskSampler<K, T>>,
    walker: Walker<K::State>,
}

impl<K: Kernel + 'static, T: Task<K::State> + 'static> Path for TaskPath<K, T> {
    fn advance(&mut self, rng: &mut Rng) -> Update<'_> {
        let TaskSampler {
            kernel,
            task,
            discount,
            ..
        } = &*self.sampler;
        let Walker {
            state,
            left,
            ahead,
            behind,
            trace,
        } = &mut self.walker;
        left.clone_from(state);
        kernel.step(state, rng);
        let (reward, ended) = (task.reward(left, state), task.is_terminal(state));
        if ended {
            *state = task.start(rng);
        }
        std::mem::swap(ahead, behind);
        task.features(state, ahead);
        let next = (!ended).then_some(Row::Dense(ahead));
        trace.observe(Observation::transition(
            Row::Dense(behind),
            reward,
            next,
            *discount,
        ))
    }

    fn duplicate(&self) -> Box<dyn Path> {
        Box::new(Self {
            sampler: self.sampler.clone(),
            walker: self.walker.clone(),
        })
    }
}
