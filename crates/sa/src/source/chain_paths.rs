//! The paths of the sources on a finite chain.

use std::sync::Arc;

use surestep_markov::{Kernel, Rng};
use surestep_simd::{Lanes, vectorised};

use super::{Bundle, BundledUpdate, DenseChain, Path, RankOneChain, Sampler, UpdateLanes};
use crate::{Trace, Update};

impl Sampler for DenseChain {
    fn dimension(&self) -> usize {
        self.vectors()[0].len()
    }

    fn path(self: Arc<Self>, rng: &mut Rng) -> Box<dyn Path> {
        Box::new(DensePath {
            state: self.chain().start().sample(rng),
            source: self,
        })
    }
}

#[derive(Clone)]
struct DensePath {
    source: Arc<DenseChain>,
    state: usize,
}

impl Path for DensePath {
    fn advance(&mut self, rng: &mut Rng) -> Update<'_> {
        self.source.chain().kernel().step(&mut self.state, rng);
        self.source.update(self.state)
    }

    fn duplicate(&self) -> Box<dyn Path> {
        Box::new(self.clone())
    }
}

impl Sampler for RankOneChain {
    fn dimension(&self) -> usize {
        self.features().dimension()
    }

    fn path(self: Arc<Self>, rng: &mut Rng) -> Box<dyn Path> {
        Box::new(RankOnePath {
            state: self.chain().start().sample(rng),
            trace: Trace::new(self.trace(), self.dimension()),
            source: self,
        })
    }

    /// Separate paths would give the same, but half of their time goes to handing updates over.
    fn bundle(self: Arc<Self>, rngs: Vec<Rng>) -> Option<Box<dyn Bundle>> {
        self.trace().is_none().then_some(())?;
        let start = |mut rng| (self.chain().start().sample(&mut rng), rng);
        Some(Box::new(RankOneBundle {
            paths: rngs.into_iter().take(Lanes::COUNT).map(start).collect(),
            lanes: UpdateLanes::new(self.dimension()),
            source: self,
        }))
    }
}

struct RankOneBundle {
    source: Arc<RankOneChain>,
    paths: Vec<(usize, Rng)>,
    lanes: UpdateLanes,
}

impl Bundle for RankOneBundle {
    fn advance(&mut self) -> BundledUpdate<'_> {
        let kernel = self.source.chain().kernel();
        let mut edges = [0; Lanes::COUNT];
        for (edge, (state, rng)) in edges.iter_mut().zip(&mut self.paths) {
            *edge = kernel.sample_edge(*state, rng);
            *state = kernel.follow(*edge, rng);
        }
        vectorised(
            #[inline(always)]
            || {
                for (lane, &edge) in edges[..self.paths.len()].iter().enumerate() {
                    let observation = self.source.observation(edge);
                    self.lanes.put(
                        lane,
                        &Update::RankOne {
                            direction: observation.features,
                            observation,
                        },
                    );
                }
            },
        );
        self.lanes.take()
    }
}

#[derive(Clone)]
struct RankOnePath {
    source: Arc<RankOneChain>,
    state: usize,
    trace: Trace,
}

impl Path for RankOnePath {
    fn advance(&mut self, rng: &mut Rng) -> Update<'_> {
        let kernel = self.source.chain().kernel();
        let edge = kernel.sample_edge(self.state, rng);
        self.state = kernel.follow(edge, rng);
        self.trace.observe(self.source.observation(edge))
    }

    fn duplicate(&self) -> Box<dyn Path> {
        Box::new(self.clone())
    }
}
