//! The kinds of source, and the paths that they start.

use std::fmt::Debug;
use std::sync::Arc;

use surestep_markov::Rng;
use surestep_rule::Program;

use super::{
    Bundle, ComplexEqualiser, DenseChain, GaussianTd, RankOneChain, SignalModel, StartedChain,
};
use crate::error::Unsupported;
use crate::{Error, Update};

/// One realisation of the data, read a step at a time.
pub trait Path: Send + Sync {
    /// Moves the chain, and returns the coefficients of the step.
    fn advance(&mut self, rng: &mut Rng) -> Update<'_>;

    /// How far `θ*` has drifted by the next step. It is empty if `θ*` stays where it is.
    fn drift(&self) -> &[f64] {
        &[]
    }

    /// A part of the last desired output that has the mean 0, and is independent of that step's input
    /// and of all earlier steps. Leaving it out of a filter's output error only removes sampling noise.
    fn independent_noise(&self) -> f64 {
        0.0
    }

    /// [`advance`](Self::advance), and the imaginary part of the step's desired output.
    #[inline]
    fn advance_complex(&mut self, rng: &mut Rng) -> (Update<'_>, f64) {
        (self.advance(rng), 0.0)
    }

    /// A copy that goes on from the same past, for particle methods.
    fn duplicate(&self) -> Box<dyn Path>;
}

/// Anything that starts [`Path`]s. [`Source::from_kernel`] builds one from a kernel.
pub trait Sampler: Debug + Send + Sync {
    /// The dimension of `θ`, which every update of every path has.
    fn dimension(&self) -> usize;

    /// Draws `Z_0`.
    fn path(self: Arc<Self>, rng: &mut Rng) -> Box<dyn Path>;

    /// What the updates are made of, if this is TD on a Gaussian autoregression.
    fn gaussian_td(&self) -> Option<&GaussianTd> {
        None
    }

    /// The model, if this is an equaliser of complex symbols.
    fn complex_equaliser(&self) -> Option<&ComplexEqualiser> {
        None
    }

    /// The paths of up to sixteen generators side by side, if this sampler can move them so.
    fn bundle(self: Arc<Self>, _rngs: Vec<Rng>) -> Option<Box<dyn Bundle>> {
        None
    }

    /// The rule that learns from the paths' observations, in place of their own updates.
    fn rule(&self) -> Option<&RuleSource> {
        None
    }
}

/// The random coefficients `Ā(Z_n)` and `b̄(Z_n)`, in the user's coordinates. Cheap to clone.
///
/// Every kind gives [`Path`]s. The named kinds also show their tables, which the simulator and the
/// exact analysis read directly.
#[derive(Clone, Debug)]
pub enum Source {
    /// A finite chain with a matrix and a vector at each state.
    Dense(Arc<DenseChain>),
    /// A finite chain with rank-one updates: TD, or LMS on a resampled recording.
    RankOne(Arc<RankOneChain>),
    /// LMS on a model of its signals.
    Signal(Arc<SignalModel>),
    /// Any other data.
    Custom(Arc<dyn Sampler>),
}

impl Source {
    /// The dimension of `θ`.
    pub fn dimension(&self) -> usize {
        self.sampler().dimension()
    }

    /// Starts a path.
    pub fn path(&self, rng: &mut Rng) -> Box<dyn Path> {
        self.sampler().path(rng)
    }

    /// The chain that drives the data, if it is finite.
    pub fn finite_chain(&self) -> Option<&StartedChain> {
        match self {
            Source::Dense(source) => Some(source.chain()),
            Source::RankOne(source) => Some(source.chain()),
            Source::Signal(_) | Source::Custom(_) => None,
        }
    }

    /// The rule and its data, where the algorithm is not (1). The updates of this source's paths are
    /// then not the algorithm's: only their observations count.
    pub fn rule(&self) -> Option<&RuleSource> {
        match self {
            Source::Custom(sampler) => sampler.rule(),
            _ => None,
        }
    }

    /// The source of the observations: that under a [rule](Self::rule), or else this one.
    pub fn data(&self) -> &Self {
        self.rule().map_or(self, |rule| &rule.data)
    }

    /// Refuses a [rule](Self::rule), for a method that goes by the updates of the paths.
    pub fn require_plain(&self) -> Result<(), Error> {
        self.rule()
            .map_or(Ok(()), |_| Err(Unsupported::NotPlain.into()))
    }

    /// What starts the paths.
    pub fn sampler(&self) -> Arc<dyn Sampler> {
        match self {
            Source::Dense(source) => source.clone(),
            Source::RankOne(source) => source.clone(),
            Source::Signal(source) => source.clone(),
            Source::Custom(source) => source.clone(),
        }
    }
}

impl From<DenseChain> for Source {
    fn from(source: DenseChain) -> Self {
        Source::Dense(Arc::new(source))
    }
}

impl From<RankOneChain> for Source {
    fn from(source: RankOneChain) -> Self {
        Source::RankOne(Arc::new(source))
    }
}

impl From<SignalModel> for Source {
    fn from(source: SignalModel) -> Self {
        Source::Signal(Arc::new(source))
    }
}

/// A rule in normal form, with the data that it learns from.
///
/// A filter's finite chain is a resampled recording, whose state `i` is the window `i`. There the
/// past of a window is that of the recording, even just after a jump. The past of the first windows is
/// its end, unless the rule sets a desired output against earlier inputs: they are then not resampled.
#[derive(Clone, Debug)]
pub struct RuleSource {
    pub(crate) data: Source,
    pub(crate) program: Arc<Program>,
    /// By row of the features, the imaginary part of the desired output.
    pub(crate) imaginary: Option<Arc<[f64]>>,
    /// The first windows of a recording that are not resampled. The next as many stand in for them.
    pub(crate) skipped: usize,
}
