//! The data of one particle.

use std::borrow::Cow;

use surestep_markov::{Distribution, Kernel, Rng};

use super::Sampling;
use super::tilt::Tilt;
use surestep_sa::Error;
use surestep_sa::source::{DenseChain, Path, RankOneChain, RankOneEdge};
use surestep_sa::{FeatureLayout, Row, Source, Trace, Update};

/// Finite chains are walked directly, as copying a state costs far less than copying a path.
pub(super) enum Walker<'a> {
    Dense(&'a DenseChain, usize),
    RankOne(&'a RankOneChain, usize, Option<Box<Trace>>),
    Path(Box<dyn Path>),
}

impl Clone for Walker<'_> {
    fn clone(&self) -> Self {
        match self {
            Self::Dense(source, state) => Self::Dense(source, *state),
            Self::RankOne(source, state, trace) => Self::RankOne(source, *state, trace.clone()),
            Self::Path(path) => Self::Path(path.duplicate()),
        }
    }
}

/// What the walkers of one population share.
#[derive(Clone)]
pub(super) struct Walkers<'a> {
    source: &'a Source,
    start: Option<Cow<'a, Distribution>>,
    /// The states at which a path loses its weight.
    absorbing: Option<&'a [bool]>,
    tilt: Option<Tilt>,
}

impl<'a> Walkers<'a> {
    pub fn new(source: &'a Source, sampling: Sampling) -> Result<Self, Error> {
        let (mut start, mut absorbing, mut tilt) = (None, None, None);
        match (sampling, source.finite_chain()) {
            (Sampling::Plain, None) => {}
            (Sampling::Plain, Some(chain)) => start = Some(Cow::Borrowed(chain.stationary_law())),
            (Sampling::Tilted(share), _) => tilt = Some(Tilt::new(source, share)?),
            (Sampling::Transient, None) => return Err(Error::NotFinite),
            (Sampling::Transient, Some(chain)) => {
                let (reachable, recurrent) = (chain.reachable(), chain.recurrent());
                let states =
                    (0..reachable.len()).filter(|&state| reachable[state] && !recurrent[state]);
                start = Some(Cow::Owned(Distribution::new(
                    states.map(|state| (state, 1.0)),
                )?));
                absorbing = Some(recurrent);
            }
        }
        Ok(Self {
            source,
            start,
            absorbing,
            tilt,
        })
    }

    pub fn is_transient(&self) -> bool {
        self.absorbing.is_some()
    }

    pub fn start(&self, rng: &mut Rng) -> Walker<'a> {
        match (self.source, &self.start) {
            (Source::Dense(source), Some(start)) => Walker::Dense(source, start.sample(rng)),
            (Source::RankOne(source), Some(start)) => {
                let trace = || Box::new(Trace::new(source.trace(), source.features().dimension()));
                Walker::RankOne(
                    source,
                    start.sample(rng),
                    (!source.trace().is_none()).then(trace),
                )
            }
            _ => Walker::Path(
                self.tilt
                    .as_ref()
                    .map_or(self.source, |tilt| &tilt.source)
                    .path(rng),
            ),
        }
    }

    /// Applies the next factors of `Γ` to `vector`, and returns the logarithm of the path's weight.
    #[inline]
    pub fn advance(
        &self,
        walker: &mut Walker<'a>,
        (step, count): (f64, u64),
        vector: &mut [f64],
        scratch: &mut [f64],
        rng: &mut Rng,
    ) -> f64 {
        let state = match walker {
            Walker::Dense(source, state) => {
                for _ in 0..count {
                    source.chain().kernel().step(state, rng);
                    source.update(*state).contract(step, vector, scratch);
                }
                *state
            }
            Walker::RankOne(source, state, None)
                if matches!(source.features().layout(), FeatureLayout::OneHot) =>
            {
                let (kernel, data, discount) =
                    (source.chain().kernel(), source.edges(), source.discount());
                for _ in 0..count {
                    let edge = kernel.sample_edge(*state, rng);
                    *state = kernel.follow(edge, rng);
                    let RankOneEdge {
                        row,
                        next_row,
                        weight,
                        ..
                    } = data[edge];
                    let target = next_row.map_or(0.0, |next| discount * vector[next as usize]);
                    let value = &mut vector[row as usize];
                    *value += step * weight * (target - *value);
                }
                *state
            }
            Walker::RankOne(source, state, trace) => {
                let kernel = source.chain().kernel();
                for _ in 0..count {
                    let edge = kernel.sample_edge(*state, rng);
                    *state = kernel.follow(edge, rng);
                    let observation = source.observation(edge);
                    let update = match trace {
                        Some(trace) => trace.observe(observation),
                        None => Update::RankOne {
                            direction: observation.features,
                            observation,
                        },
                    };
                    update.contract(step, vector, scratch);
                }
                *state
            }
            Walker::Path(path) => {
                let mut ln_weight = 0.0;
                for _ in 0..count {
                    let update = path.advance(rng);
                    update.contract(step, vector, scratch);
                    if let (
                        Some(tilt),
                        Update::RankOne {
                            direction: Row::Dense(input),
                            ..
                        },
                    ) = (&self.tilt, update)
                    {
                        ln_weight += tilt.ln_weight(input[0]);
                    }
                }
                return ln_weight;
            }
        };
        if self.absorbing.is_some_and(|absorbing| absorbing[state]) {
            f64::NEG_INFINITY
        } else {
            0.0
        }
    }
}
