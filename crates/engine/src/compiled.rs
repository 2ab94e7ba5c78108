//! A rule, compiled for one way of storing its vectors.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use surestep_jit::{Builder, Frame, Function};
use surestep_rule::{Family, Program};

use crate::arguments::Arguments;
use crate::catalogue::{Catalogue, Packing};
use crate::dense::{self, DenseRule};
use crate::record::Record;
use crate::sparse::{self, SparseRule};
use crate::table::Table;
use crate::tape::Inputs;
use crate::variant::{Caller, Variant};
use crate::workload::{Tally, VectorLayout, Workload};

/// The most numbers of a run whose schedules may fill the lanes. An offset into them must fit 31 bits.
const MOST_ACROSS: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(crate) enum Vectors {
    Dense(Box<DenseRule>),
    Sparse(Box<SparseRule>),
}

/// A [`Program`] for one [`Workload`]. Its machine code is written when runs first need it.
#[derive(Clone, Debug)]
pub struct CompiledRule {
    pub(crate) workload: Workload,
    layout: VectorLayout,
    pub(crate) dimension: usize,
    /// The furthest that a step looks back.
    pub(crate) lag: usize,
    pub(crate) vectors: Vectors,
    /// The machine code. A variant is compiled when it is first needed, once for all threads.
    functions: Arc<Mutex<HashMap<Variant, Arc<Function>>>>,
}

impl CompiledRule {
    /// Nothing if the layout cannot run the program. [`VectorLayout::Coordinates`] runs any.
    /// A sparse layout refuses one that scales by coordinates, reads the past of a kept vector,
    /// keeps more than six, or adds two to each other. It also has no output error.
    pub fn new(program: &Program, layout: VectorLayout, workload: Workload) -> Option<Self> {
        let is_across = layout.is_across();
        let vectors = match layout.is_sparse() {
            _ if is_across && program.storage() > MOST_ACROSS => return None,
            false => Vectors::Dense(dense::plan(program, &workload, is_across)?.into()),
            true if workload.tally == Tally::Errors => return None,
            true => Vectors::Sparse(sparse::plan(program, is_across)?.into()),
        };
        Some(Self {
            workload,
            layout,
            dimension: program.dimension(),
            lag: program.lag(),
            vectors,
            functions: Arc::default(),
        })
    }

    /// In the layout that is quickest by [`nanoseconds`](Self::nanoseconds).
    pub fn fastest(program: &Program, workload: Workload) -> Option<Self> {
        let is_sparse =
            workload.sparse_entries.is_some() && program.setting().family() != Family::Filter;
        let suits = |layout: &VectorLayout| {
            (is_sparse || !layout.is_sparse()) && (workload.schedules > 1 || !layout.is_across())
        };
        let layouts = VectorLayout::ALL.into_iter().filter(suits);
        let width = workload.instructions.width();
        (layouts.filter_map(|layout| Self::new(program, layout, workload)))
            .min_by(|a, b| a.nanoseconds(width).total_cmp(&b.nanoseconds(width)))
    }

    /// How it stores its vectors.
    pub fn layout(&self) -> VectorLayout {
        self.layout
    }

    /// Roughly the nanoseconds of one step of one run among dozens, on a recent processor with
    /// vectors of this width.
    pub fn nanoseconds(&self, width: usize) -> f64 {
        let schedules = self.workload.schedules;
        let sparse_entries = self.workload.sparse_entries;
        match &self.vectors {
            Vectors::Dense(rule) => {
                let copied = sparse_entries.map_or(0, |_| rule.inputs.rows.len() * self.dimension);
                rule.nanoseconds(schedules, width) + 0.03 * copied as f64 / schedules as f64
            }
            Vectors::Sparse(rule) => {
                let entries = sparse_entries.unwrap_or(self.dimension as f64);
                rule.nanoseconds(entries, schedules, width)
            }
        }
    }

    /// The most schedules that take each step together.
    pub(crate) fn most_schedules(&self) -> usize {
        match self.layout() {
            // Two vectors of schedules share each load of their path's data.
            VectorLayout::Schedules => 2 * self.workload.instructions.width(),
            VectorLayout::SparseSchedules => self.workload.instructions.width(),
            _ => 1,
        }
    }

    /// The most paths that take each step together. A multiple of it is the best number of paths.
    pub fn most_paths(&self) -> usize {
        let instructions = self.workload.instructions;
        let schedules = self.workload.schedules.min(self.most_schedules());
        let blocks = schedules.div_ceil(instructions.width());
        match &self.vectors {
            Vectors::Dense(rule) => rule.most_paths(instructions, blocks),
            Vectors::Sparse(rule) => rule.most_paths(self.dimension, instructions.width()),
        }
    }

    /// Packs all the records that some data can give. Their rows are in this table.
    pub fn catalogue(&self, table: Table<'_>, records: impl Iterator<Item = Record>) -> Catalogue {
        Catalogue::new(self.packing(), table, records)
    }

    pub(crate) fn inputs(&self) -> &Inputs {
        match &self.vectors {
            Vectors::Dense(rule) => &rule.inputs,
            Vectors::Sparse(rule) => &rule.inputs,
        }
    }

    pub(crate) fn packing(&self) -> Packing {
        Packing {
            is_complex: self.inputs().is_complex,
            reads_rows: !self.layout.is_sparse(),
        }
    }

    pub(crate) fn caller(&self, variant: Variant) -> Caller {
        let rings: BTreeSet<usize> = match &self.vectors {
            Vectors::Dense(rule) => rule.ring_lengths().collect(),
            Vectors::Sparse(rule) => rule.algebra.ring_lengths().collect(),
        };
        let rings = Vec::from_iter(rings);
        let mut functions = self
            .functions
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let compile = || self.compile(variant, &rings).into();
        Caller {
            variant,
            frame: Frame::new(functions.entry(variant).or_insert_with(compile).clone()),
            rings,
            lanes: match self.layout.is_across() {
                true => variant.blocks * self.workload.instructions.width(),
                false => 1,
            },
            arguments: Vec::new(),
        }
    }

    fn compile(&self, variant: Variant, rings: &[usize]) -> Function {
        let set = self.workload.instructions;
        let mut code = Builder::new(set);
        let (arguments, clock) = Arguments::new(&mut code, self.inputs(), variant, rings);
        match &self.vectors {
            Vectors::Dense(rule) => dense::write_function(&mut code, rule, set, &arguments, clock),
            Vectors::Sparse(rule) => sparse::write_function(&mut code, rule, &arguments, clock),
        }
        code.finish()
    }
}
