//! Features computed from the observations of a log.

use std::f64::consts::PI;
use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use surestep_sa::check::{check_limit, check_size};
use surestep_sa::{FeatureTable, MAX_DENSE_DIMENSION};

use super::bounds::{Bounds, Scaling};
use super::episodes::Episodes;
use super::rows::{Entries, MAX_LOG_ENTRIES, MAX_LOG_FEATURES, RowStore};
use super::tiles::TileCoder;
use crate::continuous::Function;
use crate::error::{Error, check};

/// A way to turn an observation `x` into features. `u` is `x` scaled to `[0, 1]` by the `bounds`.
#[derive(Clone, Debug, PartialEq)]
pub enum Family {
    /// The coordinates of `x` themselves.
    Observations,
    /// Tile coding. With `T` tilings and `k` tiles, tiling `t` takes the cell
    /// `⌊u_i·(k − 1) + ((2i + 1)·t mod T)/T⌋` in coordinate `i`, held within `0…k − 1`.
    /// Only the tiles that occur in the log become features.
    Tiles {
        /// `T`, the number of features that are 1 in each row.
        tilings: usize,
        /// `k`, the number of tiles along each coordinate.
        tiles: usize,
        /// What scales `x` to `u`.
        bounds: Bounds,
    },
    /// The Fourier basis of Konidaris, Osentoski and Thomas (2011): `cos(π·cᵀu)` for every `c` with
    /// entries in `0…order`.
    Cosines {
        /// The largest entry of `c`.
        order: usize,
        /// What scales `x` to `u`.
        bounds: Bounds,
    },
    /// Each coordinate of `x` is the index of a feature that is 1, or is negative to name none.
    /// The features run from 0 to the largest index. If those are more than 4,096, as with hashed
    /// tiles, only the ones that occur are kept.
    Indices,
    /// Functions of `x`, such as those of [`Function::radial`] and [`Function::polynomial`].
    Functions(Vec<Function>),
}

/// Appends the features of an observation, numbered from the given index on.
type Encode<'a> = Box<dyn Fn(&[f64], usize, &mut Entries) + 'a>;

/// A family fitted to the observations of one log.
struct Encoder<'a> {
    labels: Vec<String>,
    encode: Encode<'a>,
}

impl Family {
    fn encoder(&self, observations: &FeatureTable, names: &[String]) -> Result<Encoder<'_>, Error> {
        let size = observations.dimension();
        let check_entries = |per_row: usize| {
            let entries = per_row.saturating_mul(observations.rows());
            check_limit("the number of entries of a log", entries, MAX_LOG_ENTRIES)
        };
        Ok(match self {
            Family::Observations => Encoder {
                labels: names.to_vec(),
                encode: Box::new(|x, first, out| {
                    (first..).zip(x).for_each(|(i, &x)| out.push(i, x));
                }),
            },
            Family::Tiles {
                tilings,
                tiles,
                bounds,
            } => {
                check_entries(*tilings)?;
                let coder = TileCoder::new(*tilings, *tiles, bounds, observations)?;
                Encoder {
                    labels: coder.labels(),
                    encode: Box::new(move |x, first, out| {
                        coder.active(x).for_each(|i| out.push(first + i, 1.0));
                    }),
                }
            }
            Family::Cosines { order, bounds } => {
                let frequencies = frequencies(*order, size)?;
                check_entries(frequencies.len())?;
                let scaling = Scaling::new(bounds, observations)?;
                let label = |c: &Vec<f64>| format!("cos ({})", c.iter().join(", "));
                Encoder {
                    labels: frequencies.iter().map(label).collect(),
                    encode: Box::new(move |x, first, out| {
                        let scaled: Vec<f64> = scaling.apply(x).collect();
                        for (i, c) in (first..).zip(&frequencies) {
                            out.push(i, (PI * surestep_linalg::dot(c, &scaled)).cos());
                        }
                    }),
                }
            }
            Family::Indices => {
                let kept = kept_indices(observations)?;
                Encoder {
                    labels: kept.iter().map(u64::to_string).collect(),
                    encode: Box::new(move |x, first, out| {
                        for index in indices(x).sorted_unstable().dedup() {
                            out.push(first + kept.partition_point(|&one| one < index), 1.0);
                        }
                    }),
                }
            }
            Family::Functions(functions) => {
                check_entries(functions.len())?;
                functions.iter().try_for_each(|f| f.check(size))?;
                Encoder {
                    labels: functions.iter().map(Function::to_string).collect(),
                    encode: Box::new(move |x, first, out| {
                        (first..)
                            .zip(functions)
                            .for_each(|(i, f)| out.push(i, f.at(x)));
                    }),
                }
            }
        })
    }
}

fn indices(observation: &[f64]) -> impl Iterator<Item = u64> {
    (observation.iter().filter(|&&x| x >= 0.0)).map(|&x| x as u64)
}

/// The indices that become features, in ascending order.
fn kept_indices(observations: &FeatureTable) -> Result<Vec<u64>, Error> {
    let mut found = HashSet::default();
    for row in 0..observations.rows() {
        let observation = observations.row(row).to_vec(observations.dimension());
        for &x in &observation {
            check("the index of a feature", x, "whole", x.fract() == 0.0)?;
        }
        found.extend(indices(&observation));
        check_limit("the number of features", found.len(), MAX_LOG_FEATURES)?;
    }
    let kept: Vec<u64> = found.into_iter().sorted_unstable().collect();
    Ok(match kept.last() {
        Some(&last) if last < MAX_DENSE_DIMENSION as u64 => (0..=last).collect(),
        _ => kept,
    })
}

/// Every vector of `size` entries in `0…order`, the last entry varying fastest.
fn frequencies(order: usize, size: usize) -> Result<Vec<Vec<f64>>, Error> {
    let base = order.saturating_add(1);
    let count = base.saturating_pow(size as u32);
    check_limit("the number of features", count, MAX_DENSE_DIMENSION)?;
    let entries = (0..=order).map(|entry| entry as f64);
    Ok(vec![entries; size]
        .into_iter()
        .multi_cartesian_product()
        .collect())
}

/// The features of some observations.
struct Encoded {
    table: FeatureTable,
    /// The row of the table for each observation.
    rows: Vec<u32>,
    labels: Vec<String>,
}

impl Encoded {
    fn new(
        observations: &FeatureTable,
        families: &[Family],
        names: &[String],
    ) -> Result<Self, Error> {
        let size = observations.dimension();
        check_size("the number of names", names.len(), size)?;
        let encoders = (families.iter())
            .map(|family| family.encoder(observations, names))
            .collect::<Result<Vec<_>, _>>()?;
        let labels = encoders.iter().flat_map(|one| one.labels.clone()).collect();
        Self::from_fn(observations.rows(), labels, |row, entries| {
            let observation = observations.row(row).to_vec(size);
            let mut first = 0;
            for encoder in &encoders {
                (encoder.encode)(&observation, first, entries);
                first += encoder.labels.len();
            }
        })
    }

    /// `fill` appends the entries of the observation with an index.
    fn from_fn(
        count: usize,
        labels: Vec<String>,
        mut fill: impl FnMut(usize, &mut Entries),
    ) -> Result<Self, Error> {
        let mut store = RowStore::new(labels.len())?;
        let mut entries = Entries::default();
        let mut rows = Vec::with_capacity(count);
        for index in 0..count {
            entries.clear();
            fill(index, &mut entries);
            entries.check_finite()?;
            rows.push(store.insert(&entries)?);
        }
        Ok(Self {
            table: store.finish()?,
            rows,
            labels,
        })
    }

    /// The log with these features in place of its observations, and their labels.
    fn into_log(self, observed: &Episodes) -> (Episodes, Vec<String>) {
        let episodes = Episodes {
            features: Arc::new(self.table),
            sequence: Arc::new(observed.sequence.with_rows(|row| self.rows[row as usize])),
            notes: observed.notes.clone(),
        };
        (episodes, self.labels)
    }
}

impl Episodes {
    /// Takes this log's rows as observations whose coordinates have these `names`, and gives the log
    /// of their features, with a label for each. The `families` follow one another.
    pub fn with_features(
        &self,
        families: &[Family],
        names: &[String],
    ) -> Result<(Episodes, Vec<String>), Error> {
        Ok(Encoded::new(&self.features, families, names)?.into_log(self))
    }

    /// The same for action values, as SARSA learns them. Each row is an observation followed by the
    /// index of its action among the `actions`, and each action gets its own copy of the features.
    pub fn with_action_features(
        &self,
        families: &[Family],
        names: &[String],
        actions: &[String],
    ) -> Result<(Episodes, Vec<String>), Error> {
        let count = self.features.rows();
        let size = self.dimension() - 1;
        check_size("the number of names", names.len(), size)?;
        let mut taken = vec![0.0; count];
        let observations = Encoded::from_fn(count, names.to_vec(), |row, entries| {
            self.features.row(row).for_each(|i, x| {
                if i < size {
                    entries.push(i, x);
                } else {
                    taken[row] = x;
                }
            });
        })?;
        for &action in &taken {
            let valid = action.fract() == 0.0 && (0.0..actions.len() as f64).contains(&action);
            let expected = "the index of one of the actions";
            check("an action", action, expected, valid)?;
        }
        let shared = Encoded::new(&observations.table, families, names)?;
        let width = shared.labels.len();
        let total = width.saturating_mul(actions.len());
        check_limit("the number of features", total, MAX_LOG_FEATURES)?;
        let label = |i: usize| format!("({}, {})", shared.labels[i % width], actions[i / width]);
        let copies = Encoded::from_fn(count, (0..total).map(label).collect(), |row, entries| {
            let first = taken[row] as usize * width;
            let own = shared.rows[observations.rows[row] as usize];
            (shared.table.row(own as usize)).for_each(|i, x| entries.push(first + i, x));
        })?;
        Ok(copies.into_log(self))
    }
}
