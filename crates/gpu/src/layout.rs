//! How the threads of a warp share a run, and where the run keeps its variables.
//!
//! It follows from the problem alone, and not from the number of runs. So a run's sums are always
//! taken in the same order, and its numbers are the same to the bit in any shard.

use surestep_rule::{Input, Line, NormalForm, Operation};
use surestep_sa::FeatureLayout;
use surestep_sim::Checked;

use crate::NotCovered;
use crate::subject::{Data, Subject, check_entries, longest_row};

const WARP: usize = 32;

/// More threads join a run until each has at most this many coordinates, numbers in registers, and
/// multiplications in a step.
const FEW_COORDINATES: usize = 8;
const FEW_REGISTERS: usize = 40;
const FEW_TERMS: usize = 128;

/// The numbers that a thread's 255 registers of 32 bits hold, beside its generators and addresses.
const MOST_REGISTERS: usize = 96;

/// The most terms of a step once its loops are unrolled, as registers need them to be. More take the
/// compiler seconds.
const MOST_UNROLLED: usize = 512;

/// Sparse features up to this dimension are written out, since registers are far quicker than memory.
const SMALL_DIMENSION: usize = 32;

/// So are others, up to this many entries, where a step passes over whole vectors anyway.
const CACHED_ENTRIES: usize = 1 << 21;

/// The most sparse rows that a step reads. Their products take code for every pair.
const MOST_SPARSE_ROWS: usize = 16;

/// The words of the walk of a chain: two generators, a link, unused bits and the next datum.
pub(crate) const DATA_WORDS: usize = 11;

/// How the features are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rows {
    /// One after another, each filled up with zeros to the coordinates that the threads own.
    Padded,
    /// As windows of a series, which begin this far apart.
    Windows(usize),
    Sparse,
}

/// The past values of a variable, of which there is room for a power of two.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ring {
    /// Among the stored vectors, or among the words.
    first: usize,
    size: usize,
}

impl Ring {
    /// The code that finds the value of `lag` steps ago.
    pub(crate) fn place(self, lag: usize) -> String {
        format!("{} + turned({}, {lag})", self.first, self.size)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Home {
    /// Among the kept vectors, or among the kept numbers.
    pub(crate) index: usize,
    pub(crate) ring: Option<Ring>,
    /// Whether a step changes all of this vector, and not only the coordinates of sparse features.
    pub(crate) is_passed_over: bool,
}

/// Where a run keeps the rule's variables.
#[derive(Clone, Debug)]
pub(crate) struct Variables {
    /// By variable.
    pub(crate) homes: Vec<Home>,
    pub(crate) kept_vectors: usize,
    pub(crate) kept_numbers: usize,
    /// The kept vectors, the sum behind the average, and the rings.
    pub(crate) stored_vectors: usize,
    /// The count of steps, the kept numbers, and their rings.
    pub(crate) rule_words: usize,
}

impl Variables {
    fn new(subject: &Subject<'_>) -> Self {
        let all = subject.program.variables();
        let vectors = all.iter().filter(|variable| variable.is_vector).count();
        let mut placed = Self {
            homes: Vec::new(),
            kept_vectors: 0,
            kept_numbers: 0,
            stored_vectors: vectors + 1,
            rule_words: 1 + all.len() - vectors,
        };
        for (index, is_passed_over) in passes(subject).into_iter().enumerate() {
            let (count, end) = match all[index].is_vector {
                true => (&mut placed.kept_vectors, &mut placed.stored_vectors),
                false => (&mut placed.kept_numbers, &mut placed.rule_words),
            };
            let depth = subject.program.depth(Line::Kept(index)).unwrap_or(0);
            let ring = (depth > 0).then(|| Ring {
                first: *end,
                size: depth.next_power_of_two(),
            });
            placed.homes.push(Home {
                index: *count,
                ring,
                is_passed_over,
            });
            *count += 1;
            *end += ring.map_or(0, |ring| ring.size);
        }
        placed
    }
}

/// What each thread of a run has to do, where a step passes over whole vectors.
struct Share {
    dimension: usize,
    together: usize,
    /// The vectors that would be in registers: the kept ones, the sum, and the features.
    held: usize,
    /// The multiplications of a step for each coordinate.
    terms: usize,
}

impl Share {
    fn owned(&self, threads: usize) -> usize {
        self.dimension.div_ceil(threads * self.together) * self.together
    }

    /// Each thread repeats the draw and the numbers, so a short vector is not spread thinly.
    fn fewest_threads(&self) -> usize {
        let is_enough = |&threads: &usize| {
            let owned = self.owned(threads);
            let is_few =
                threads >= 4 && owned <= FEW_COORDINATES && self.held * owned <= FEW_REGISTERS;
            owned == self.together || ((owned <= 4 || is_few) && self.terms * owned <= FEW_TERMS)
        };
        [1, 2, 4, 8, 16].into_iter().find(is_enough).unwrap_or(WARP)
    }

    fn fits_registers(&self, threads: usize) -> bool {
        let owned = self.owned(threads);
        self.held * owned <= MOST_REGISTERS && self.terms * owned <= MOST_UNROLLED
    }
}

pub(crate) struct Layout<'a> {
    pub(crate) subject: Subject<'a>,
    pub(crate) rows: Rows,
    /// The threads of a run.
    pub(crate) threads: usize,
    /// The coordinates of a vector that each owns, and how many of them are neighbours.
    pub(crate) owned: usize,
    pub(crate) together: usize,
    pub(crate) in_registers: bool,
    /// The rounds of a loop over the coordinates that are written out.
    pub(crate) unrolled: usize,
    pub(crate) variables: Variables,
    /// The size of the ring of a chain's past data, or 0.
    pub(crate) data_ring: usize,
    /// Roughly the multiplications that take as long as one step of one run.
    pub(crate) step_work: f64,
}

impl<'a> Layout<'a> {
    pub(crate) fn new(simulation: &'a Checked<'a>) -> Result<Self, NotCovered> {
        let subject = Subject::new(simulation)?;
        let program = &subject.program;
        let variables = Variables::new(&subject);
        let has_pass = variables.homes.iter().any(|home| home.is_passed_over);
        let rows = rows(&subject, has_pass)?;
        let is_paired = subject.turns() || (rows == Rows::Padded && program.dimension() > 1);
        let share = Share {
            dimension: program.dimension(),
            together: 1 + usize::from(is_paired),
            held: variables.kept_vectors + 2 + usize::from(program.depth(Input::Next).is_some()),
            terms: vector_terms(subject.form()),
        };
        let sparse_entries = match subject.data {
            Data::Chain(chain) if rows == Rows::Sparse && !has_pass => {
                Some(longest_row(chain.features()))
            }
            _ => None,
        };
        let entries = sparse_entries.unwrap_or(share.dimension);
        let threads = match (simulation.is_in_episodes(), sparse_entries) {
            // Episodes end at different steps, and a warp shuffles as one.
            (true, _) if entries <= FEW_COORDINATES => 1,
            (true, _) => WARP,
            (false, Some(entries)) => entries.next_power_of_two().min(WARP),
            (false, None) => share.fewest_threads(),
        };
        let in_registers = rows != Rows::Sparse && share.fits_registers(threads);
        let has_rings = variables.stored_vectors > variables.kept_vectors + 1;
        let slowness = if in_registers && !has_rings { 1 } else { 8 };
        let vector_work = slowness * (share.terms + 2) * entries;
        Ok(Self {
            rows,
            threads,
            owned: share.owned(threads),
            together: share.together,
            in_registers,
            unrolled: match in_registers {
                true => share.owned(threads),
                false => (FEW_TERMS / share.terms.max(1)).clamp(1, 4),
            },
            variables,
            data_ring: match subject.data_lag() {
                lag @ 1.. if subject.is_walked() => lag.next_power_of_two(),
                _ => 0,
            },
            step_work: (vector_work + threads * (20 + subject.form().nodes.len())) as f64,
            subject,
        })
    }

    /// The threads that measure a run. A vector in memory may be long, however few threads step it.
    pub(crate) fn measuring_threads(&self) -> usize {
        if self.in_registers {
            self.threads
        } else {
            WARP
        }
    }

    /// The coordinates of a stored vector, of which those past the dimension stay zero.
    pub(crate) fn padded(&self) -> usize {
        self.threads * self.owned
    }

    pub(crate) fn words(&self) -> usize {
        self.variables.rule_words + DATA_WORDS + self.data_ring
    }

    /// Whether a step touches only the coordinates of its sparse features.
    pub(crate) fn is_sparse_throughout(&self) -> bool {
        self.rows == Rows::Sparse && self.variables.homes.iter().all(|home| !home.is_passed_over)
    }

    /// Whether the average is found from the changes of θ, each times the steps before it, so that a
    /// sparse step need not add up all of θ.
    pub(crate) fn has_lazy_average(&self) -> bool {
        self.rows == Rows::Sparse && !self.variables.homes[0].is_passed_over
    }
}

fn rows(subject: &Subject<'_>, has_pass: bool) -> Result<Rows, NotCovered> {
    let Data::Chain(chain) = subject.data else {
        return Ok(Rows::Windows(1));
    };
    let features = chain.features();
    let dimension = features.dimension();
    let entries = features.rows().saturating_mul(dimension);
    let read = subject.form().nodes.iter().filter(|node| node.is_row());
    let can_be_sparse =
        !subject.is_filter() && !subject.turns() && read.count() <= MOST_SPARSE_ROWS;
    let is_small = entries <= CACHED_ENTRIES && (has_pass || dimension <= SMALL_DIMENSION);
    match *features.layout() {
        FeatureLayout::Dense { stride, .. } if stride < dimension => Ok(Rows::Windows(stride)),
        FeatureLayout::Dense { .. } => Ok(Rows::Padded),
        _ if can_be_sparse && !is_small => Ok(Rows::Sparse),
        _ => check_entries(entries).map(|()| Rows::Padded),
    }
}

/// For each variable, whether it is a vector whose past is read, or to which a step does more than
/// add features.
fn passes(subject: &Subject<'_>) -> Vec<bool> {
    let nodes = &subject.form().nodes;
    let is_dense = has_kept_part(subject.form());
    let pass = |(variable, &result): (usize, &usize)| {
        let line = Line::Kept(variable);
        let is_itself = |node: usize| nodes[node].operation == Operation::Read { line, lag: 0 };
        let is_one = |node: usize| matches!(&nodes[node].operation, Operation::Sum { constant: 1.0, terms } if terms.is_empty());
        let only_adds = match &nodes[result].operation {
            Operation::Combination(terms) => {
                let dense: Vec<_> = terms.iter().filter(|term| is_dense[term.1]).collect();
                matches!(dense[..], [&(factor, vector)] if is_one(factor) && is_itself(vector))
            }
            _ => is_itself(result),
        };
        nodes[result].is_vector && (!only_adds || subject.program.depth(line) > Some(0))
    };
    subject
        .form()
        .results
        .iter()
        .enumerate()
        .map(pass)
        .collect()
}

/// For each node, whether it is a vector with a kept one among its terms.
fn has_kept_part(form: &NormalForm) -> Vec<bool> {
    let mut found = Vec::new();
    for node in &form.nodes {
        let is_kept = matches!(node.operation.as_read(), Some((Line::Kept(_), _)));
        let inherits = node.operation.operands().iter().any(|&at| found[at]);
        found.push(node.is_vector && (is_kept || inherits));
    }
    found
}

/// The multiplications of a step for each coordinate.
fn vector_terms(form: &NormalForm) -> usize {
    let terms = form.nodes.iter().map(|node| match &node.operation {
        Operation::Combination(terms) => terms.len(),
        Operation::Dot(..) | Operation::Scaled(..) | Operation::Turned(_) => 1,
        _ => 0,
    });
    terms.sum()
}
