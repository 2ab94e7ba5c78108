//! The chain of pairs of a state and a rule's memory.

use surestep_rule::{Cell, Input, Line, Machine, Program};
use surestep_sa::Error;
use surestep_sa::model::{Memory, Unfolded};
use surestep_sa::rule::{Datum, RuleSource};
use surestep_sa::source::{RankOneChain, StartedChain};

use crate::probe::{SMALL_STEP, set_all_steps};

/// The numbers that the memories of all situations may hold.
const MAX_REMEMBERED: usize = 1 << 24;

/// All that the next steps depend on, besides the state, the learned variables and chance.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Remembered {
    /// The steps so far, reduced by whole periods, but not to fewer than the rule looks back.
    pub(crate) steps: u64,
    /// The bits of the remembered cells.
    bits: Vec<u64>,
}

/// The situations within reach of the start. A situation is a state with what the rule remembers there.
pub(crate) struct Situations<'a> {
    pub(crate) source: &'a RuleSource,
    pub(crate) data: &'a RankOneChain,
    pub(crate) chain: StartedChain,
    pairs: Vec<(usize, Remembered)>,
    /// The edge of the data behind each edge. Edges are grouped by their origin.
    pub(crate) data_edges: Vec<usize>,
    cells: Vec<Cell>,
}

struct RuleMemory<'a> {
    source: &'a RuleSource,
    data: &'a RankOneChain,
    cells: &'a [Cell],
    machine: Machine<1>,
    limit: usize,
}

impl Memory for RuleMemory<'_> {
    type Value = Remembered;

    fn after(&mut self, state: usize, before: &Remembered, edge: usize) -> Remembered {
        let program = self.source.program();
        let machine = &mut self.machine;
        if !self.cells.is_empty() {
            restore(self.source, self.cells, state, before, machine);
            let datum = self.source.on_edge(self.data, edge);
            datum.write(program, machine, 0, 0..1);
            set_all_steps(machine, program, SMALL_STEP);
            machine.evaluate();
            machine.commit();
        }
        let values = self
            .cells
            .iter()
            .flat_map(|cell| machine.line(cell.line, cell.lag));
        Remembered {
            steps: following(program, before.steps),
            // Adding zero turns −0 into 0.
            bits: values.map(|[value]| (value + 0.0).to_bits()).collect(),
        }
    }

    fn admit(&mut self, earlier: usize, _: &Remembered) -> Result<(), Error> {
        if earlier >= self.limit {
            return Err(Error::TooManyWindows { limit: self.limit });
        }
        Ok(())
    }
}

impl<'a> Situations<'a> {
    /// Tells situations apart by the past data that a step reads, and by the `remembered` variables.
    pub(crate) fn new(
        source: &'a RuleSource,
        remembered: &[bool],
        max_states: usize,
    ) -> Result<Self, Error> {
        let program = source.program();
        let data = source.chain().ok_or(Error::NotFinite)?;
        let mut cells = program.cells();
        cells.retain(|cell| match cell.line {
            Line::Kept(index) => remembered[index],
            // In a recording, the state already determines the past data.
            Line::Input(input) => input != Input::Alpha && !source.is_filter(),
        });
        let width: usize = cells.iter().map(|cell| program.width(cell.line)).sum();
        let memory = RuleMemory {
            source,
            data,
            cells: &cells,
            machine: generic_machine(program),
            limit: max_states.min(MAX_REMEMBERED / width.max(1)),
        };
        let first = Remembered {
            steps: 0,
            bits: vec![0; width],
        };
        let found = Unfolded::new(data.chain(), memory, first, &[])?;
        let chain = if width == 0 && program.period() == 1 {
            let share = |(state, remembered): &(usize, Remembered)| {
                f64::from(remembered.steps == program.lag() as u64)
                    * data.chain().stationary()[*state]
            };
            let stationary = found.pairs.iter().map(share).collect();
            StartedChain::with_stationary(found.kernel, found.start, stationary)
        } else {
            StartedChain::new(found.kernel, Some(found.start))?
        };
        Ok(Self {
            source,
            data,
            chain,
            pairs: found.pairs,
            data_edges: found.base_edges,
            cells,
        })
    }

    /// The data on the edge with this index.
    #[inline(always)]
    pub(crate) fn datum(&self, edge: usize) -> Datum<'a> {
        self.source.on_edge(self.data, self.data_edges[edge])
    }

    /// The steps before this edge, as the rule counts them.
    pub(crate) fn steps(&self, edge: usize) -> u64 {
        self.origin(edge).1.steps
    }

    fn origin(&self, edge: usize) -> &(usize, Remembered) {
        &self.pairs[self.chain.kernel().edges()[edge].from]
    }

    /// Puts every lane of a machine in the situation that this edge leaves, and writes the edge's data.
    pub(crate) fn prepare<const L: usize>(&self, edge: usize, machine: &mut Machine<L>) {
        let (state, remembered) = self.origin(edge);
        restore(self.source, &self.cells, *state, remembered, machine);
        self.datum(edge)
            .write(self.source.program(), machine, 0, 0..L);
    }
}

fn restore<const L: usize>(
    source: &RuleSource,
    cells: &[Cell],
    state: usize,
    remembered: &Remembered,
    machine: &mut Machine<L>,
) {
    let mut bits = remembered.bits.iter();
    for cell in cells {
        let line = machine.line_mut(cell.line, cell.lag);
        for (entry, &bits) in line.iter_mut().zip(&mut bits) {
            *entry = [f64::from_bits(bits); L];
        }
    }
    source.recall(state, machine, 0..L);
    machine.set_steps(remembered.steps);
}

fn following(program: &Program, steps: u64) -> u64 {
    match steps + 1 {
        next if next == program.lag() as u64 + program.period() => next - program.period(),
        next => next,
    }
}

/// A machine whose slow variables are held at a pseudo-random point. A learned variable that is
/// remembered then takes one value there only if it does so everywhere.
fn generic_machine(program: &Program) -> Machine<1> {
    let mut machine = Machine::holding(program, |variable| variable.is_slow);
    for cell in program.cells() {
        let Line::Kept(index) = cell.line else {
            continue;
        };
        for (i, entry) in machine.line_mut(cell.line, cell.lag).iter_mut().enumerate() {
            *entry = [((1 + i + index * program.dimension()) as f64).powi(2).sin()];
        }
    }
    machine
}
