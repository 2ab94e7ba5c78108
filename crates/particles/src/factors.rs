//! The factors of `Γ` for any algorithm: what its steps do to the difference between two runs.

use std::rc::Rc;

use surestep_linalg::norm;
use surestep_markov::{Rng, Target, stream};
use surestep_rule::{Cell, Input, Line, Machine};
use surestep_sa::rule::{Datum, RuleSource, observed};
use surestep_sa::source::Path;
use surestep_sa::{Observation, Source, Trace, TraceRule, Update};

/// The steps of the run that shows the sizes of a rule's variables.
const PILOT_STEPS: usize = 200;

/// The linear part of an algorithm's steps. It acts on a vector of all that the algorithm learns,
/// which for TD and LMS is `θ` alone.
#[derive(Clone)]
pub struct Factors<'a> {
    data: &'a Source,
    algorithm: Algorithm<'a>,
}

#[derive(Clone)]
enum Algorithm<'a> {
    Plain { trace: TraceRule, scratch: Vec<f64> },
    Rule(Box<RuleFactors<'a>>),
}

/// A rule's factors. All paths share one machine, into which each loads its vector and memory.
#[derive(Clone)]
struct RuleFactors<'a> {
    source: &'a RuleSource,
    /// Each cell, with the unit in which a particle's vector measures it.
    learned: Vec<(Cell, f64)>,
    remembered: Vec<(Cell, f64)>,
    is_balanced: bool,
    machine: Machine<1>,
}

/// What the data of one path have left in an algorithm, such as a trace. It is cheap to clone.
#[derive(Clone)]
pub struct Memory(Remembered);

#[derive(Clone)]
enum Remembered {
    Nothing,
    Trace(Rc<Trace>),
    Cells { values: Rc<[f64]>, steps: u64 },
}

impl Memory {
    /// Becomes a copy of `other`, in its own storage where that is not shared.
    pub(crate) fn copy_from(&mut self, other: &Self) {
        if let (Remembered::Trace(own), Remembered::Trace(other)) = (&mut self.0, &other.0) {
            return Rc::make_mut(own).clone_from(other);
        }
        *self = other.clone();
    }

    /// The sum of the sizes of the numbers that a rule remembers. It is 0 for TD and LMS.
    pub fn size(&self) -> f64 {
        match &self.0 {
            Remembered::Cells { values, .. } => values.iter().map(|value| value.abs()).sum(),
            _ => 0.0,
        }
    }
}

impl<'a> Factors<'a> {
    /// The factors of the algorithm of `source`.
    pub fn new(source: &'a Source) -> Self {
        let algorithm = match source.rule() {
            Some(rule) => Algorithm::Rule(Box::new(RuleFactors::new(rule))),
            None => Algorithm::Plain {
                trace: match source {
                    Source::RankOne(chain) => chain.trace(),
                    _ => (source.sampler().gaussian_td()).map_or(TraceRule::NONE, |td| td.trace),
                },
                scratch: vec![0.0; source.dimension()],
            },
        };
        Self {
            data: source.data(),
            algorithm,
        }
    }

    /// The source of the observations.
    pub fn data(&self) -> &'a Source {
        self.data
    }

    /// The length of the vectors that the factors act on.
    pub fn dimension(&self) -> usize {
        match &self.algorithm {
            Algorithm::Plain { scratch, .. } => scratch.len(),
            Algorithm::Rule(rule) => rule.width(&rule.learned),
        }
    }

    /// Roughly the numbers in one [`Memory`].
    pub fn memory_size(&self) -> usize {
        match &self.algorithm {
            Algorithm::Plain { trace, .. } if trace.is_none() => 0,
            Algorithm::Plain { trace, scratch } => {
                (1 + trace.length().unwrap_or(0)) * scratch.len()
            }
            Algorithm::Rule(rule) => rule.width(&rule.remembered),
        }
    }

    /// The steps within which a datum first shows in the factors.
    pub fn delay(&self) -> usize {
        match &self.algorithm {
            Algorithm::Plain { .. } => 0,
            Algorithm::Rule(rule) => {
                let program = rule.source.program();
                program.lag() + program.variables().len()
            }
        }
    }

    /// The steps after which the algorithm treats its data in the same way again.
    pub fn period(&self) -> usize {
        match &self.algorithm {
            Algorithm::Plain { .. } => 1,
            Algorithm::Rule(rule) => rule.source.program().period() as usize,
        }
    }

    /// Whether the end of an episode does anything to the algorithm.
    pub(crate) fn heeds_restarts(&self) -> bool {
        match &self.algorithm {
            Algorithm::Plain { trace, .. } => !trace.is_none(),
            Algorithm::Rule(rule) => rule.source.program().depth(Input::Continues).is_some(),
        }
    }

    /// On its first call, scales each fast variable, such as a velocity, to be as large as `θ` at
    /// this step.
    ///
    /// Particles are weighted by the lengths of their vectors. A velocity can be a thousand times `θ` by its
    /// units alone, and then decides which of them survive.
    pub(crate) fn balance(&mut self, step: f64) {
        let Algorithm::Rule(rule) = &mut self.algorithm else {
            return;
        };
        let program = rule.source.program();
        let is_fast = |cell: &Cell| matches!(cell.line, Line::Kept(index) if !program.variables()[index].is_slow);
        if std::mem::replace(&mut rule.is_balanced, true)
            || !rule.learned.iter().any(|(cell, _)| is_fast(cell))
        {
            return;
        }
        let mut machine = rule.machine.clone();
        let rng = &mut stream(0, 0);
        let mut path = self.data.path(rng);
        let mut ratios = vec![0.0; rule.learned.len()];
        let mut vector: Vec<f64> = (1..=rule.width(&rule.learned))
            .map(|i| (i as f64).powi(2).sin())
            .collect();
        vector[program.dimension()..].fill(0.0);
        for _ in 0..PILOT_STEPS {
            load(&mut machine, &rule.learned, &vector);
            if let Some(datum) = observed(&mut *path, rng) {
                run(rule.source, &mut machine, datum, step);
            }
            let size = |line: Line, lag: usize| norm(machine.line(line, lag).as_flattened());
            let theta = size(Line::THETA, 0);
            for (ratio, (cell, _)) in ratios.iter_mut().zip(&rule.learned) {
                *ratio += size(cell.line, cell.lag) / theta / PILOT_STEPS as f64;
            }
            store(&machine, &rule.learned, &mut vector);
            vector.iter_mut().for_each(|entry| *entry /= theta);
        }
        for ((cell, unit), ratio) in rule.learned.iter_mut().zip(ratios) {
            if is_fast(cell) && ratio.is_normal() {
                *unit = ratio;
            }
        }
    }

    /// The memory before any datum.
    pub fn empty_memory(&self) -> Memory {
        Memory(match &self.algorithm {
            Algorithm::Plain { trace, .. } if trace.is_none() => Remembered::Nothing,
            Algorithm::Plain { trace, scratch } => {
                Remembered::Trace(Rc::new(Trace::new(*trace, scratch.len())))
            }
            Algorithm::Rule(rule) => Remembered::Cells {
                values: vec![0.0; rule.width(&rule.remembered)].into(),
                steps: rule.source.with_full_past(0),
            },
        })
    }

    /// Multiplies `vector` by the factors, at this `step` size, of the data that `walk` gives to its [`Steps`].
    ///
    /// # Panics
    /// If the vector or the memory is not one of these factors'.
    #[inline(always)]
    pub fn apply<T>(
        &mut self,
        step: f64,
        memory: &mut Memory,
        vector: &mut [f64],
        walk: impl FnOnce(&mut Steps<'_, 'a>) -> T,
    ) -> T {
        let data = self.data;
        let walk = |subject| {
            walk(&mut Steps {
                data,
                step,
                subject,
            })
        };
        match (&mut self.algorithm, &mut memory.0) {
            (Algorithm::Plain { scratch, .. }, memory) => walk(Subject::Vector {
                trace: match memory {
                    Remembered::Trace(trace) => Some(Rc::make_mut(trace)),
                    _ => None,
                },
                vector,
                scratch,
            }),
            (Algorithm::Rule(rule), Remembered::Cells { values, steps }) => {
                load(&mut rule.machine, &rule.learned, vector);
                load(&mut rule.machine, &rule.remembered, values);
                rule.machine.set_steps(*steps);
                let result = walk(Subject::Machine {
                    source: rule.source,
                    machine: &mut rule.machine,
                    has_jumped: true,
                });
                store(&rule.machine, &rule.learned, vector);
                if !values.is_empty() {
                    store(&rule.machine, &rule.remembered, Rc::make_mut(values));
                }
                *steps = rule.machine.steps();
                result
            }
            (Algorithm::Rule(_), _) => panic!("the memory is not a rule's"),
        }
    }
}

impl<'a> RuleFactors<'a> {
    fn new(source: &'a RuleSource) -> Self {
        let program = source.program();
        let cells = program.cells().into_iter().map(|cell| (cell, 1.0));
        let (learned, mut remembered): (Vec<_>, Vec<_>) =
            cells.partition(|(cell, _)| program.is_learned(cell.line));
        // The past data of a recording follow from its window.
        if source.recording().is_some() {
            remembered
                .retain(|(cell, _)| matches!(cell.line, Line::Kept(_) | Line::Input(Input::Alpha)));
        }
        let mut machine = Machine::new(program);
        machine.set_forcing([0.0]);
        Self {
            source,
            learned,
            remembered,
            is_balanced: false,
            machine,
        }
    }

    fn width(&self, cells: &[(Cell, f64)]) -> usize {
        let program = self.source.program();
        cells.iter().map(|(cell, _)| program.width(cell.line)).sum()
    }
}

fn load(machine: &mut Machine<1>, cells: &[(Cell, f64)], mut values: &[f64]) {
    for (cell, unit) in cells {
        let line = machine.line_mut(cell.line, cell.lag).as_flattened_mut();
        line.iter_mut()
            .zip(values)
            .for_each(|(entry, value)| *entry = unit * value);
        values = &values[line.len()..];
    }
}

fn store(machine: &Machine<1>, cells: &[(Cell, f64)], values: &mut [f64]) {
    let mut first = 0;
    for (cell, unit) in cells {
        let line = machine.line(cell.line, cell.lag).as_flattened();
        let scale = unit.recip();
        values[first..]
            .iter_mut()
            .zip(line)
            .for_each(|(value, entry)| *value = scale * entry);
        first += line.len();
    }
}

/// Takes the data of one path, a step at a time. [`Factors::apply`] makes it.
pub struct Steps<'s, 'a> {
    data: &'a Source,
    step: f64,
    subject: Subject<'s, 'a>,
}

enum Subject<'s, 'a> {
    Vector {
        trace: Option<&'s mut Trace>,
        vector: &'s mut [f64],
        scratch: &'s mut [f64],
    },
    Machine {
        source: &'a RuleSource,
        machine: &'s mut Machine<1>,
        /// Whether the machine's past data may be those of another place in a recording.
        has_jumped: bool,
    },
}

impl Steps<'_, '_> {
    /// Takes the step along this edge of the data's finite chain. A matrix is that of the edge's origin.
    #[inline(always)]
    pub fn along(&mut self, edge: usize) {
        match (self.data, &mut self.subject) {
            (
                Source::Dense(data),
                Subject::Vector {
                    vector, scratch, ..
                },
            ) => {
                let origin = data.chain().kernel().edges()[edge].from;
                data.update(origin).contract(self.step, vector, scratch);
            }
            (
                Source::RankOne(data),
                Subject::Machine {
                    source,
                    machine,
                    has_jumped,
                },
            ) => {
                let taken = data.chain().kernel().edges()[edge];
                if *has_jumped || taken.from <= source.program().lag() {
                    source.recall(taken.from, machine, 0..1);
                }
                *has_jumped = matches!(taken.to, Target::Restart(_));
                run(source, machine, source.on_edge(data, edge), self.step);
            }
            (Source::RankOne(data), _) => self.observe(data.observation(edge)),
            _ => {}
        }
    }

    /// Takes the step of this datum.
    #[inline(always)]
    pub fn observe(&mut self, observation: Observation<'_>) {
        match &mut self.subject {
            Subject::Vector { trace, vector, .. } => {
                let update = match trace {
                    Some(trace) => trace.observe(observation),
                    None => Update::RankOne {
                        direction: observation.features,
                        observation,
                    },
                };
                update.contract(self.step, vector, &mut []);
            }
            Subject::Machine {
                source, machine, ..
            } => {
                let datum = Datum {
                    observation,
                    imaginary: 0.0,
                };
                run(source, machine, datum, self.step);
            }
        }
    }

    /// Takes the next step of a path of the data. The path of TD keeps its own trace.
    pub(crate) fn follow(&mut self, path: &mut dyn Path, rng: &mut Rng) {
        match &mut self.subject {
            Subject::Vector {
                vector, scratch, ..
            } => {
                path.advance(rng).contract(self.step, vector, scratch);
            }
            Subject::Machine {
                source, machine, ..
            } => {
                if let Some(datum) = observed(path, rng) {
                    run(source, machine, datum, self.step);
                }
            }
        }
    }
}

#[inline(never)]
fn run(source: &RuleSource, machine: &mut Machine<1>, datum: Datum<'_>, step: f64) {
    datum.write(source.program(), machine, 0, 0..1);
    RuleSource::set_step(machine, [step]);
    machine.evaluate();
    machine.commit();
}
