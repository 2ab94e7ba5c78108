//! Bundles of the sources that have none of their own.

use surestep_markov::Rng;
use surestep_simd::{LaneRows, Lanes};

use super::bundle::add_scaled;
use super::{Bundle, BundledUpdate, Path, Source};
use crate::Update;

impl Source {
    /// The paths of up to sixteen generators, in the sampler's own bundle if it has one.
    pub fn bundle(&self, rngs: Vec<Rng>) -> Box<dyn Bundle> {
        self.sampler().bundle(rngs.clone()).unwrap_or_else(|| {
            Box::new(SeparatePaths {
                paths: rngs
                    .into_iter()
                    .map(|mut rng| (self.path(&mut rng), rng))
                    .collect(),
                lanes: UpdateLanes::new(self.dimension()),
            })
        })
    }
}

struct SeparatePaths {
    paths: Vec<(Box<dyn Path>, Rng)>,
    lanes: UpdateLanes,
}

impl Bundle for SeparatePaths {
    fn advance(&mut self) -> BundledUpdate<'_> {
        for (lane, (path, rng)) in self.paths.iter_mut().enumerate() {
            self.lanes.put(lane, &path.advance(rng));
        }
        self.lanes.take()
    }
}

/// Writes separate updates out in full, and into lanes.
#[derive(Clone, Debug)]
pub(crate) struct UpdateLanes {
    dimension: usize,
    /// The direction, the regressor and the reward.
    rows: LaneRows,
    /// The same for dense updates, once there has been one.
    matrices: Option<LaneRows>,
}

impl UpdateLanes {
    pub(crate) fn new(dimension: usize) -> Self {
        Self {
            dimension,
            rows: LaneRows::new(2 * dimension + 1),
            matrices: None,
        }
    }

    #[inline(always)]
    pub(crate) fn put(&mut self, lane: usize, update: &Update<'_>) {
        let d = self.dimension;
        match update {
            Update::RankOne {
                direction,
                observation,
            } => {
                let (first, rest) = self.rows.row(lane).split_at_mut(d);
                direction.add_to(observation.weight, first);
                observation.add_regressor_to(1.0, &mut rest[..d]);
                rest[d] = observation.reward;
            }
            Update::Dense { matrix, vector } => {
                let empty = || LaneRows::new(d * d + d);
                let columns = (0..d).map(|j| matrix.col_as_slice(j)).chain([*vector]);
                let row = self.matrices.get_or_insert_with(empty).row(lane);
                row.chunks_exact_mut(d)
                    .zip(columns)
                    .for_each(|(out, column)| out.copy_from_slice(column));
            }
        }
    }

    /// The updates that have been put since the last time. Other lanes get zero.
    pub(crate) fn take(&mut self) -> BundledUpdate<'_> {
        let d = self.dimension;
        let lanes = &*self.rows.take();
        let direction = &lanes[..d];
        let regressor = &lanes[d..2 * d];
        let reward = &lanes[2 * d];
        let Some(columns) = self.matrices.as_mut().map(LaneRows::take) else {
            return BundledUpdate::RankOne {
                direction,
                regressor,
                reward,
            };
        };
        // A source may give updates of both kinds.
        if direction.iter().any(|&entry| entry != Lanes::default()) {
            for (column, &scale) in columns.chunks_exact_mut(d).zip(&lanes[d..]) {
                add_scaled(column, scale, direction);
            }
        }
        BundledUpdate::Dense(columns)
    }
}
