use std::fmt;
use std::sync::Arc;

use surestep_markov::{Kernel, Rng};
use surestep_sa::source::{Bundle, GaussianTd, Path, Sampler};
use surestep_sa::{Observation, Row, Source, Trace, TraceRule, Update};
use surestep_simd::{LaneRows, Lanes};

use super::bundle::{TdBundle, Walkers};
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
        self.source_with(kernel, task, None, |sampler, rngs| {
            let walkers = TaskWalkers::new(sampler.clone(), rngs);
            sampler.bundle_of(walkers)
        })
    }

    /// The same, where `bundle` starts several paths at once.
    pub(super) fn source_with<K, T>(
        &self,
        kernel: K,
        task: T,
        gaussian: Option<GaussianTd>,
        bundle: StartBundle<K, T>,
    ) -> Source
    where
        K: Kernel + 'static,
        T: Task<K::State> + 'static,
    {
        Source::Custom(Arc::new(TaskSampler {
            kernel,
            task: Arc::new(task),
            discount: self.discount(),
            trace: self.trace(),
            gaussian,
            bundle,
        }))
    }
}

type StartBundle<K, T> = fn(Arc<TaskSampler<K, T>>, Vec<Rng>) -> Box<dyn Bundle>;

pub(super) struct TaskSampler<K, T> {
    kernel: K,
    pub(super) task: Arc<T>,
    discount: f64,
    trace: TraceRule,
    gaussian: Option<GaussianTd>,
    bundle: StartBundle<K, T>,
}

impl<K: Kernel, T: Task<K::State>> TaskSampler<K, T> {
    /// TD along the paths of these `walkers`.
    pub(super) fn bundle_of(&self, walkers: impl Walkers + 'static) -> Box<dyn Bundle> {
        TdBundle::start(walkers, self.task.dimension(), self.discount, self.trace)
    }

    /// Moves `state`, with `left` as scratch. Returns the reward, and whether an episode ended.
    #[inline(always)]
    fn step(&self, state: &mut K::State, left: &mut K::State, rng: &mut Rng) -> (f64, bool) {
        left.clone_from(state);
        self.kernel.step(state, rng);
        let reward = self.task.reward(left, state);
        let ended = self.task.is_terminal(state);
        if ended {
            *state = self.task.start(rng);
        }
        (reward, ended)
    }
}

impl<K, T> fmt::Debug for TaskSampler<K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskSampler").finish_non_exhaustive()
    }
}

impl<K: Kernel + 'static, T: Task<K::State> + 'static> Sampler for TaskSampler<K, T> {
    fn dimension(&self) -> usize {
        self.task.dimension()
    }

    fn gaussian_td(&self) -> Option<&GaussianTd> {
        self.gaussian.as_ref()
    }

    fn path(self: Arc<Self>, rng: &mut Rng) -> Box<dyn Path> {
        let state = self.task.start(rng);
        let mut ahead = vec![0.0; self.dimension()];
        self.task.features(&state, &mut ahead);
        let walker = Walker {
            left: state.clone(),
            state,
            behind: ahead.clone(),
            ahead,
            trace: Trace::new(self.trace, self.dimension()),
        };
        Box::new(TaskPath {
            sampler: self,
            walker,
        })
    }

    fn bundle(self: Arc<Self>, mut rngs: Vec<Rng>) -> Option<Box<dyn Bundle>> {
        rngs.truncate(Lanes::COUNT);
        Some((self.bundle)(self, rngs))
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
        let Self { sampler, walker } = self;
        let (reward, ended) = sampler.step(&mut walker.state, &mut walker.left, rng);
        std::mem::swap(&mut walker.ahead, &mut walker.behind);
        sampler.task.features(&walker.state, &mut walker.ahead);
        let features = Row::Dense(&walker.behind);
        let next = (!ended).then_some(Row::Dense(&walker.ahead));
        let seen = Observation::transition(features, reward, next, sampler.discount);
        walker.trace.observe(seen)
    }

    fn duplicate(&self) -> Box<dyn Path> {
        Box::new(Self {
            sampler: self.sampler.clone(),
            walker: self.walker.clone(),
        })
    }
}

/// Paths that move one after the other, and whose features are then put into lanes.
struct TaskWalkers<K: Kernel, T> {
    sampler: Arc<TaskSampler<K, T>>,
    /// Each state, the one before it, and their generator.
    paths: Vec<(K::State, K::State, Rng)>,
    rows: LaneRows,
}

impl<K: Kernel, T: Task<K::State>> TaskWalkers<K, T> {
    fn new(sampler: Arc<TaskSampler<K, T>>, rngs: Vec<Rng>) -> Self {
        let start = |mut rng| {
            let state = sampler.task.start(&mut rng);
            (state.clone(), state, rng)
        };
        Self {
            paths: rngs.into_iter().map(start).collect(),
            rows: LaneRows::new(sampler.task.dimension()),
            sampler,
        }
    }
}

impl<K: Kernel, T: Task<K::State>> Walkers for TaskWalkers<K, T> {
    #[inline(always)]
    fn features(&mut self, out: &mut [Lanes]) {
        for (lane, (state, ..)) in self.paths.iter().enumerate() {
            self.sampler.task.features(state, self.rows.row(lane));
        }
        out.copy_from_slice(self.rows.take());
    }

    #[inline(always)]
    fn step(&mut self) -> (Lanes, Lanes) {
        let mut rewards = Lanes::default();
        let mut goes_on = Lanes::default();
        for (lane, (state, left, rng)) in (0..Lanes::COUNT).zip(&mut self.paths) {
            let (reward, ended) = self.sampler.step(state, left, rng);
            (rewards.0[lane], goes_on.0[lane]) = (reward, f64::from(!ended));
        }
        (rewards, goes_on)
    }
}
