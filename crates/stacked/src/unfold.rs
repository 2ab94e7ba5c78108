//! The chain of pairs of a state and a rule's memory.

use std::collections::HashMap;

use surestep_markov::{Distribution, Edge, FiniteChain, Target};
use surestep_rule::{Cell, Input, Line, Machine, Program};
use surestep_sa::Error;
use surestep_sa::rule::RuleSource;
use surestep_sa::source::{RankOneChain, StartedChain};

use crate::probe::{SMALL_STEP, set_all_steps};

/// The numbers that the memories of all situations may hold.
const MAX_REMEMBERED: usize = 1 << 24;

/// All that the next steps depend on, besides the learned variables and chance.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Situation {
    pub(crate) state: usize,
    /// The steps so far, less as many periods as leave the rule's past full.
    pub(crate) steps: u64,
    /// The bits of the remembered cells.
    memory: Vec<u64>,
}

/// The situations within reach of the start.
pub(crate) struct Unfolded {
    pub(crate) chain: StartedChain,
    pub(crate) situations: Vec<Situation>,
    /// The edge of the data behind each edge. Edges are grouped by their origin.
    pub(crate) data_edges: Vec<usize>,
    cells: Vec<Cell>,
}

struct Numbering {
    situations: Vec<Situation>,
    numbers: HashMap<Situation, usize>,
    limit: usize,
}

impl Numbering {
    fn number(&mut self, situation: Situation) -> Result<usize, Error> {
        if let Some(&number) = self.numbers.get(&situation) {
            return Ok(number);
        }
        if self.situations.len() >= self.limit {
            return Err(Error::TooManyWindows { limit: self.limit });
        }
        self.numbers
            .insert(situation.clone(), self.situations.len());
        self.situations.push(situation);
        Ok(self.situations.len() - 1)
    }

    /// The law of the situations that have the memory of `like`, and a state drawn from `law`.
    fn lift(&mut self, law: &Distribution, like: &Situation) -> Result<Distribution, Error> {
        let mut numbered = Vec::new();
        for (state, share) in law.iter() {
            numbered.push((
                self.number(Situation {
                    state,
                    ..like.clone()
                })?,
                share,
            ));
        }
        Ok(Distribution::new(numbered)?)
    }
}

impl Unfolded {
    /// Tells situations apart by the past data that a step reads, and by the `remembered` variables.
    pub(crate) fn new(
        source: &RuleSource,
        data: &RankOneChain,
        remembered: &[bool],
        max_states: usize,
    ) -> Result<Self, Error> {
        let program = source.program();
        let kernel = data.chain().kernel();
        let mut cells = program.cells();
        cells.retain(|cell| match cell.line {
            Line::Kept(index) => remembered[index],
            // The window of a recording says what came before it.
            Line::Input(input) => input != Input::Alpha && !source.is_filter(),
        });
        let width: usize = cells.iter().map(|cell| program.width(cell.line)).sum();
        let mut numbering = Numbering {
            situations: Vec::new(),
            numbers: HashMap::new(),
            limit: max_states.min(MAX_REMEMBERED / width.max(1)),
        };
        let first = Situation {
            state: 0,
            steps: 0,
            memory: vec![0; width],
        };
        let start = numbering.lift(data.chain().start(), &first)?;
        let mut machine = generic_machine(program);
        let mut edges = Vec::new();
        let mut data_edges = Vec::new();
        let mut restarts = Vec::new();
        let mut restart_numbers = HashMap::new();
        let mut from = 0;
        while let Some(situation) = numbering.situations.get(from).cloned() {
            for &index in kernel.edges_from(situation.state) {
                let index = index as usize;
                let Edge {
                    to, probability, ..
                } = kernel.edges()[index];
                if probability == 0.0 {
                    continue;
                }
                let (Target::State(state) | Target::Restart(state)) = to;
                let mut after = Situation {
                    state,
                    steps: following(program, situation.steps),
                    memory: Vec::with_capacity(width),
                };
                if width > 0 {
                    restore(source, &cells, &situation, &mut machine);
                    source
                        .on_edge(data, index)
                        .write(program, &mut machine, 0, 0..1);
                    set_all_steps(&mut machine, program, SMALL_STEP);
                    machine.evaluate();
                    machine.commit();
                    let values = cells
                        .iter()
                        .flat_map(|cell| machine.line(cell.line, cell.lag));
                    // Adding zero turns −0 into 0.
                    after
                        .memory
                        .extend(values.map(|[value]| (value + 0.0).to_bits()));
                }
                let to = match (to, restart_numbers.get(&after)) {
                    (Target::State(_), _) => Target::State(numbering.number(after)?),
                    (Target::Restart(_), Some(&number)) => Target::Restart(number),
                    (Target::Restart(restart), None) => {
                        restarts.push(numbering.lift(&kernel.restarts()[restart], &after)?);
                        restart_numbers.insert(after, restarts.len() - 1);
                        Target::Restart(restarts.len() - 1)
                    }
                };
                edges.push(Edge {
                    from,
                    to,
                    probability,
                });
                data_edges.push(index);
            }
            from += 1;
        }
        let situations = numbering.situations;
        let kernel = FiniteChain::new(situations.len(), edges, restarts)?;
        let chain = if width == 0 && program.period() == 1 {
            let share = |situation: &Situation| match situation.steps == program.lag() as u64 {
                true => data.chain().stationary()[situation.state],
                false => 0.0,
            };
            StartedChain::with_stationary(kernel, start, situations.iter().map(share).collect())
        } else {
            StartedChain::new(kernel, Some(start))?
        };
        Ok(Self {
            chain,
            situations,
            data_edges,
            cells,
        })
    }

    /// Puts every lane of a machine in the situation with this index.
    pub(crate) fn restore<const L: usize>(
        &self,
        source: &RuleSource,
        index: usize,
        machine: &mut Machine<L>,
    ) {
        restore(source, &self.cells, &self.situations[index], machine);
    }
}

fn restore<const L: usize>(
    source: &RuleSource,
    cells: &[Cell],
    situation: &Situation,
    machine: &mut Machine<L>,
) {
    let mut memory = situation.memory.iter();
    for cell in cells {
        for (entry, &bits) in machine
            .line_mut(cell.line, cell.lag)
            .iter_mut()
            .zip(&mut memory)
        {
            *entry = [f64::from_bits(bits); L];
        }
    }
    source.recall(situation.state, machine, 0..L);
    machine.set_steps(situation.steps);
}

fn following(program: &Program, steps: u64) -> u64 {
    match steps + 1 {
        next if next == program.lag() as u64 + program.period() => next - program.period(),
        next => next,
    }
}

/// A machine whose slow variables are held at a point with no structure. A learned variable that is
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
