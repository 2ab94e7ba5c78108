//! The data of a [`RuleSource`], as runs read them.

use surestep_sa::rule::RuleSource;
use surestep_sa::source::{RankOneChain, RankOneEdge};
use surestep_sa::{FeatureLayout, FeatureTable};

use crate::data::Record;
use crate::table::{DenseTable, NO_ROW, Table};

/// The rows and the records of a rule on a chain, a log or a recording.
#[derive(Clone, Debug)]
pub struct ChainData<'a> {
    features: &'a FeatureTable,
    imaginary: Option<&'a [f64]>,
    /// Unless the rows are sparse.
    dense: DenseTable,
}

impl<'a> ChainData<'a> {
    /// `chain` is that of the source.
    pub fn new(source: &'a RuleSource, chain: &'a RankOneChain) -> Self {
        let features = chain.features();
        Self {
            features,
            imaginary: source.imaginary_parts(),
            dense: match features.layout() {
                FeatureLayout::Dense { values, stride } => {
                    DenseTable::new(values, *stride, features.dimension())
                }
                _ => DenseTable::zeros(0, 1),
            },
        }
    }

    /// The record of a datum, which `ends` an episode or does not.
    #[inline]
    pub fn record(&self, datum: &RankOneEdge, ends: bool) -> Record {
        let imaginary = self
            .imaginary
            .map_or(0.0, |parts| parts[datum.row as usize]);
        Record {
            features: datum.row,
            next: datum.next_row.unwrap_or(NO_ROW),
            reward: [datum.reward, imaginary],
            weight: datum.weight,
            continues: f64::from(!ends),
        }
    }

    /// Where the records' rows are.
    pub fn table(&self) -> Table<'_> {
        match self.features.layout() {
            FeatureLayout::OneHot => Table::OneHot,
            FeatureLayout::Dense { .. } => Table::Dense(&self.dense),
            FeatureLayout::Sparse {
                starts,
                indices,
                values,
            } => Table::Sparse {
                starts,
                indices,
                values,
            },
        }
    }
}
