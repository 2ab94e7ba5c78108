//! The particle of any algorithm. Its vector holds all that the algorithm has learned.

use surestep_markov::Rng;
use surestep_rule::{Cell, Machine};
use surestep_sa::rule::{Feed, RuleSource};

fn learned_cells(source: &RuleSource) -> Vec<Cell> {
    let mut cells = source.program().cells();
    cells.retain(|cell| source.program().is_learned(cell.line));
    cells
}

/// The length of a particle's vector.
pub(crate) fn dimension(source: &RuleSource) -> usize {
    learned_cells(source)
        .iter()
        .map(|cell| source.program().width(cell.line))
        .sum()
}

/// The data and the memory of one particle.
#[derive(Clone)]
pub(crate) struct RuleWalker<'a> {
    source: &'a RuleSource,
    cells: std::sync::Arc<[Cell]>,
    feed: Feed,
    machine: Machine<1>,
}

impl<'a> RuleWalker<'a> {
    /// Starts on stationary data, with an empty memory.
    pub(crate) fn start(source: &'a RuleSource, rng: &mut Rng) -> Self {
        let mut machine = Machine::new(source.program());
        machine.set_forcing([0.0]);
        machine.set_steps(source.with_full_past(0));
        let feed = match source.chain() {
            Some(data) => Feed::at_state(data.chain().stationary_law().sample(rng)),
            None => source.start(rng),
        };
        Self {
            source,
            cells: learned_cells(source).into(),
            feed,
            machine,
        }
    }

    /// Applies the linear part of the next `count` steps to `vector`.
    pub(crate) fn advance(&mut self, step: f64, count: u64, vector: &mut [f64], rng: &mut Rng) {
        let machine = &mut self.machine;
        let mut rest = &*vector;
        for cell in &*self.cells {
            let line = machine.line_mut(cell.line, cell.lag).as_flattened_mut();
            line.copy_from_slice(&rest[..line.len()]);
            rest = &rest[line.len()..];
        }
        for _ in 0..count {
            self.source.feed(&mut self.feed, rng, machine, 0..1);
            RuleSource::set_step(machine, [step]);
            machine.evaluate();
            machine.commit();
        }
        let learned = self
            .cells
            .iter()
            .flat_map(|cell| machine.line(cell.line, cell.lag));
        vector
            .iter_mut()
            .zip(learned)
            .for_each(|(entry, [value])| *entry = *value);
    }
}
