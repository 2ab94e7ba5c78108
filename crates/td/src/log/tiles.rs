//! Tile coding (Sutton and Barto, 2018, Section 9.5.4), with the tiles that a log visits.

use foldhash::HashMap;
use surestep_sa::FeatureTable;
use surestep_sa::check::check_limit;

use super::bounds::{Bounds, Scaling};
use super::rows::MAX_LOG_FEATURES;
use crate::error::{Error, check};

/// The most tilings.
const MAX_TILINGS: usize = 1024;

/// Where the tiles lie. A tile's key has its tiling and then its cells as digits in base `tiles`.
struct Grid {
    tiles: usize,
    scaling: Scaling,
    /// The shift of each coordinate in each tiling, as a share of a tile.
    offsets: Vec<Vec<f64>>,
}

impl Grid {
    /// The key of the tile that holds `observation`, in each tiling.
    fn keys(&self, observation: &[f64]) -> impl Iterator<Item = u128> {
        let last = self.tiles - 1;
        let scaled = self.scaling.apply(observation);
        let positions: Vec<f64> = scaled.map(|u| u * last as f64).collect();
        (0..).zip(&self.offsets).map(move |(tiling, offsets)| {
            // The cast rounds down, and takes what is negative to 0.
            let cells =
                (positions.iter().zip(offsets)).map(|(x, by)| ((x + by) as usize).min(last));
            cells.fold(tiling, |key, cell| key * self.tiles as u128 + cell as u128)
        })
    }

    /// Such as `tile 3 (0, 11)`: the tiling, and the cell in each coordinate.
    fn label(&self, mut key: u128) -> String {
        let mut cells = vec![String::new(); self.offsets[0].len()];
        for cell in cells.iter_mut().rev() {
            *cell = (key % self.tiles as u128).to_string();
            key /= self.tiles as u128;
        }
        format!("tile {key} ({})", cells.join(", "))
    }
}

/// The tiles that occur among some observations, numbered by tiling and then by cell.
pub(super) struct TileCoder {
    grid: Grid,
    keys: Vec<u128>,
    indices: HashMap<u128, usize>,
}

impl TileCoder {
    pub(super) fn new(
        tilings: usize,
        tiles: usize,
        bounds: &Bounds,
        observations: &FeatureTable,
    ) -> Result<Self, Error> {
        let size = observations.dimension();
        let valid = (1..=MAX_TILINGS).contains(&tilings);
        check("tilings", tilings as f64, "between 1 and 1024", valid)?;
        check("tiles", tiles as f64, "at least 2", tiles >= 2)?;
        let count = (tiles as u128).checked_pow(size as u32);
        check(
            "tiles",
            tiles as f64,
            "so few that the tilings have less than 2^128 cells in all",
            count.is_some_and(|count| count.checked_mul(tilings as u128).is_some()),
        )?;
        let shift = |tiling: usize, i: usize| ((2 * i + 1) * tiling % tilings) as f64;
        let grid = Grid {
            tiles,
            scaling: Scaling::new(bounds, observations)?,
            offsets: (0..tilings)
                .map(|t| (0..size).map(|i| shift(t, i) / tilings as f64).collect())
                .collect(),
        };
        let mut indices = HashMap::default();
        for row in 0..observations.rows() {
            let observation = observations.row(row).to_vec(size);
            for key in grid.keys(&observation) {
                indices.entry(key).or_insert(0);
            }
            let name = "the number of tiles that occur";
            check_limit(name, indices.len(), MAX_LOG_FEATURES)?;
        }
        let mut keys: Vec<u128> = indices.keys().copied().collect();
        keys.sort_unstable();
        indices.extend(keys.iter().copied().zip(0..));
        Ok(Self {
            grid,
            keys,
            indices,
        })
    }

    pub(super) fn labels(&self) -> Vec<String> {
        self.keys.iter().map(|&key| self.grid.label(key)).collect()
    }

    /// The tiles that hold one of the coder's own observations, in ascending order.
    pub(super) fn active(&self, observation: &[f64]) -> impl Iterator<Item = usize> {
        self.grid.keys(observation).map(|key| self.indices[&key])
    }
}
