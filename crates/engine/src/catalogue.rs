//! Records in the form that compiled code reads.

use surestep_rule::Input;

use crate::record::Record;
use crate::table::{DenseTable, Table};

/// A record in half a cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(32))]
pub(crate) struct Packed {
    /// The features and the next features: where they start in a dense table that the code reads, and
    /// else their indices.
    pub(crate) rows: [u32; 2],
    /// The reward, `rho`, and the imaginary part of the reward or else whether the episode continues.
    /// A filter has no episodes.
    pub(crate) numbers: [f64; 3],
}

impl Packed {
    /// The logarithm of its bytes.
    pub(crate) const SHIFT: u8 = size_of::<Self>().ilog2() as u8;

    /// The offset of a datum, in bytes.
    pub(crate) fn offset(input: Input) -> usize {
        match input {
            Input::Features => 0,
            Input::Next => 4,
            Input::Reward => 8,
            Input::Rho => 16,
            _ => 24,
        }
    }
}

/// How a rule's records are packed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Packing {
    pub(crate) is_complex: bool,
    /// Whether the code reads the rows of a dense table itself.
    pub(crate) reads_rows: bool,
}

impl Packing {
    /// The table whose rows the code reads.
    pub(crate) fn table(self, table: Table<'_>) -> Option<&DenseTable> {
        match table {
            Table::Dense(table) if self.reads_rows => Some(table),
            _ => None,
        }
    }

    /// A start that does not fit is cut to an earlier one, so it stays within the table.
    #[inline(always)]
    pub(crate) fn pack(self, record: Record, table: Option<&DenseTable>) -> Packed {
        let last = if self.is_complex {
            record.reward[1]
        } else {
            record.continues
        };
        Packed {
            rows: [record.features, record.next]
                .map(|row| table.map_or(row, |table| table.start(row) as u32)),
            numbers: [record.reward[0], record.weight, last],
        }
    }
}

/// Every record that some data can give, from [`CompiledRule::catalogue`](crate::CompiledRule::catalogue).
#[derive(Clone, Debug)]
pub struct Catalogue {
    pub(crate) records: Vec<Packed>,
    /// The largest of their rows.
    pub(crate) last_row: u32,
}

impl Catalogue {
    pub(crate) fn new(
        packing: Packing,
        table: Table<'_>,
        records: impl Iterator<Item = Record>,
    ) -> Self {
        let table = packing.table(table);
        let records: Vec<Packed> = records.map(|record| packing.pack(record, table)).collect();
        Self {
            last_row: records.iter().flat_map(|own| own.rows).max().unwrap_or(0),
            records,
        }
    }
}

/// The records of the steps that are prepared.
#[derive(Clone, Copy, Debug)]
pub struct Listed<'a> {
    /// Where they are.
    pub catalogue: &'a Catalogue,
    /// Their indices there, by step and by path. Any indices follow for [`LOOKAHEAD`](Self::LOOKAHEAD) more steps.
    pub indices: &'a [u32],
    /// The earlier steps with which those begin, as many as the rule looks back.
    pub past: usize,
}

impl Listed<'_> {
    /// How many steps ahead the code asks the cache for records.
    pub const LOOKAHEAD: usize = 8;
}
