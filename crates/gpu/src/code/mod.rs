//! The text of the kernels: constants, the parts in the folder `cuda`, and the rule's own code.
//!
//! Only numbers enter it. Nodes and variables are known by their indices, so no name that a user
//! chose is ever compiled.

mod coordinates;
mod numbers;
mod step;

use std::fmt::Write;

use surestep_rule::Input;
use surestep_sa::FeatureLayout;
use surestep_sim::DRAWN;

use crate::BLOCK;
use crate::arguments::DECLARATION;
use crate::layout::{DATA_WORDS, Layout, Rows};
use crate::subject::Data;
use crate::tables::RINGS;

pub(crate) fn source(layout: &Layout<'_>) -> String {
    let mut text = String::from("typedef unsigned int u32;\ntypedef unsigned long long u64;\n");
    for (name, value) in constants(layout) {
        let _ = writeln!(text, "#define {name} {value}u");
    }
    let data = match layout.subject.data {
        Data::Chain(_) => include_str!("../../cuda/chain.cu"),
        Data::Signal(..) => include_str!("../../cuda/signal.cu"),
    };
    text.extend([
        DECLARATION,
        include_str!("../../cuda/common.cu"),
        include_str!("../../cuda/rows.cu"),
        data,
        include_str!("../../cuda/memory.cu"),
        include_str!("../../cuda/run.cu"),
        &step::update(layout),
        &step::output_error(layout),
        include_str!("../../cuda/steps.cu"),
    ]);
    text
}

fn constants(layout: &Layout<'_>) -> Vec<(&'static str, usize)> {
    let subject = &layout.subject;
    let simulation = subject.simulation;
    let program = &subject.program;
    let mut flags = vec![
        ("IN_REGISTERS", layout.in_registers),
        ("SPARSE", layout.rows == Rows::Sparse),
        ("WINDOWS", matches!(layout.rows, Rows::Windows(_))),
        ("INTERLEAVED", layout.is_sparse_throughout()),
        ("LAZY_AVERAGE", layout.has_lazy_average()),
        ("READS_NEXT", program.depth(Input::Next).is_some()),
        ("VARYING", subject.varies()),
        ("EPISODES", simulation.is_in_episodes()),
        ("PEAKS", simulation.peak_interval().is_some()),
        ("PARTIAL_SPAN", simulation.transient_span().is_some()),
        ("SCORES", subject.plan().scores_output),
    ];
    let mut sizes = vec![
        ("BLOCK", BLOCK),
        ("DIMENSION", program.dimension()),
        ("THREADS", layout.threads),
        ("MEASURING_THREADS", layout.measuring_threads()),
        ("OWNED", layout.owned),
        ("UNROLLED", layout.unrolled),
        ("TOGETHER", layout.together),
        ("SUM", layout.variables.kept_vectors),
        ("STORED_VECTORS", layout.variables.stored_vectors),
        ("KEPT_NUMBERS", layout.variables.kept_numbers),
        ("RULE_WORDS", layout.variables.rule_words),
        match layout.rows {
            Rows::Windows(stride) => ("ROW_STRIDE", stride),
            _ => ("ROW_STRIDE", layout.padded()),
        },
    ];
    match subject.data {
        Data::Chain(chain) => {
            let (length, is_all_ones) = sparse_pattern(chain.features().layout());
            let is_one_hot = matches!(chain.features().layout(), FeatureLayout::OneHot);
            flags.extend([
                ("ONE_HOT", is_one_hot),
                ("ALL_ONES", is_all_ones),
                ("BOOTSTRAP", subject.bootstrap().is_some()),
            ]);
            sizes.extend([
                ("ROW_LENGTH", length),
                ("WIDEST_ROW", surestep_draws::WIDEST_ROW),
                ("DATA_WORDS", DATA_WORDS),
                ("DATA_RING", layout.data_ring),
            ]);
        }
        Data::Signal(signal, _) => {
            flags.push(("NORMALIZED", signal.epsilon().is_some()));
            sizes.extend([
                ("DRAWN", DRAWN),
                ("RINGS", RINGS),
                ("LEAD_IN", program.lag()),
            ]);
        }
    }
    sizes.extend(
        flags
            .into_iter()
            .map(|(name, is_set)| (name, is_set.into())),
    );
    sizes
}

/// The entries of each sparse row, or 0 if rows differ in that, and whether all entries are 1.
/// Tile coding has both, which saves two of three loads.
fn sparse_pattern(features: &FeatureLayout) -> (usize, bool) {
    match features {
        FeatureLayout::OneHot => (1, true),
        FeatureLayout::Dense { .. } => (0, false),
        FeatureLayout::Sparse { starts, values, .. } => {
            let length = starts.get(1).copied().unwrap_or(0);
            let is_even = (0..starts.len()).all(|row| starts[row] == row * length);
            let is_all_ones = values.iter().all(|&value| value == 1.0);
            (if is_even { length } else { 0 }, is_all_ones)
        }
    }
}
