//! Traces over dense features. They do not depend on `θ`, so one serves all of a replica's schedules.
//!
//! A truncated trace never subtracts its oldest term, so rounding cannot build up. As in
//! [`surestep_sa::Trace`], time is cut into blocks of `τ` steps, and the trace is the sum over this
//! block plus a stored tail of the last.

use std::ops::Range;

use surestep_simd::{Aligned, Arithmetic, Isa, Several, Vectorised, unrolled, vectors};

use crate::dense_edges::{DenseEdges, Record};
use crate::edges::TraceKind;
use surestep_draws::Walker;

/// The replicas whose traces move in turn, to hide the latency of each.
const TOGETHER: usize = 4;

/// The `f64` that the directions of one stretch should fill at most.
const DIRECTIONS_ROOM: usize = 1 << 12;

/// What an edge does to a trace.
#[derive(Clone, Copy, Default)]
struct Term {
    /// The index of the first vector of the row that it adds.
    vector: usize,
    /// What the trace is multiplied by after the step.
    factor: f64,
}

/// The trace of a chain, for a kernel that moves groups of replicas.
pub(crate) struct DenseTrace {
    length: Option<usize>,
    /// The replicas in a group, a multiple of [`TOGETHER`].
    group: usize,
    padded: usize,
}

impl DenseTrace {
    /// `None` if the chain has no trace.
    pub(crate) fn of(dense: &DenseEdges<'_>, group: usize) -> Option<Self> {
        let edges = &dense.edges;
        if edges.trace == TraceKind::None {
            return None;
        }
        Some(Self {
            length: edges.trace.length(),
            group,
            padded: dense.padded(),
        })
    }

    /// The longest stretch whose directions stay in the first cache.
    pub(crate) fn longest_stretch(&self) -> usize {
        1 << (DIRECTIONS_ROOM / (self.group * self.padded))
            .clamp(16, 64)
            .ilog2()
    }

    /// The numbers that one replica keeps.
    pub(crate) fn numbers_per_replica(&self) -> usize {
        (1 + self.length.unwrap_or(0)) * self.padded
    }

    /// Empty traces for this many replicas, a multiple of the group.
    pub(crate) fn start(&self, replicas: usize) -> Traces<'_> {
        let block = self.length.unwrap_or(self.longest_stretch());
        let empty = Memory {
            terms: vec![Default::default(); block],
            heads: Aligned::zeros(TOGETHER * self.padded),
            carried: [1.0; TOGETHER],
            tails: Aligned::zeros(self.length.unwrap_or(0) * TOGETHER * self.padded),
        };
        Traces {
            rule: self,
            memories: vec![empty; replicas / TOGETHER],
            directions: Aligned::zeros((self.longest_stretch() + 1) * self.group * self.padded),
        }
    }
}

/// The traces of [`TOGETHER`] replicas.
#[derive(Clone)]
struct Memory {
    /// By position, the terms of this block.
    terms: Vec<[Term; TOGETHER]>,
    /// The sum over this block, by vector of features and then by replica.
    heads: Aligned,
    /// The product of this block's factors.
    carried: [f64; TOGETHER],
    /// The sum over the last block's later positions: by vector, by position, and by replica.
    tails: Aligned,
}

/// The traces of a batch.
pub(crate) struct Traces<'a> {
    rule: &'a DenseTrace,
    memories: Vec<Memory>,
    directions: Aligned,
}

impl Traces<'_> {
    /// Takes in the last walk of the group that starts at lane `first`, which covers these steps
    /// of the run. Returns the directions `z`: a padded row by step, and then by member of the group.
    pub(crate) fn take_in(
        &mut self,
        dense: &DenseEdges<'_>,
        walker: &Walker<'_>,
        first: usize,
        steps: Range<u64>,
    ) -> &[f64] {
        let instructions = dense.edges.job.plan.instructions;
        instructions.run(TakeIn {
            traces: self,
            rows: dense.values(),
            records: dense.records(),
            walker,
            first,
            steps,
        });
        &self.directions
    }

    pub(crate) fn flush_negligible(&mut self) {
        self.memories
            .iter_mut()
            .for_each(|memory| memory.heads.flush_negligible());
    }
}

struct TakeIn<'a, 'b> {
    traces: &'a mut Traces<'b>,
    rows: &'a [f64],
    records: &'a [Record],
    walker: &'a Walker<'a>,
    first: usize,
    steps: Range<u64>,
}

impl Vectorised for TakeIn<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        if self.traces.rule.padded.is_multiple_of(2 * S::WIDTH) {
            self.in_vectors(Several::<_, 2>(simd));
        } else {
            self.in_vectors(simd);
        }
    }
}

impl TakeIn<'_, '_> {
    #[inline(always)]
    fn in_vectors<A: Arithmetic>(self, simd: A) {
        let rule = self.traces.rule;
        let count = rule.padded / A::WIDTH;
        let len = (self.steps.end - self.steps.start) as usize;
        let directions = vectors::<A::V>(&mut self.traces.directions);
        for member in (0..rule.group).step_by(TOGETHER) {
            let memory = &mut self.traces.memories[(self.first + member) / TOGETHER];
            let path = self
                .walker
                .look_up(self.records, self.first + member, TOGETHER);
            let block = memory.terms.len();
            let mut position = rule
                .length
                .map_or(0, |_| (self.steps.start % block as u64) as usize);
            let mut done = 0;
            while done < len {
                let positions = position..block.min(position + len - done);
                for (step, terms) in (done..).zip(&mut memory.terms[positions.clone()]) {
                    unrolled!(i < 4 => {
                        let record = path.get(step, i);
                        terms[i] = Term { vector: record.datum.row as usize / A::WIDTH, factor: record.coupling };
                    });
                }
                let out = &mut directions[done * rule.group * count..];
                memory.extend(simd, self.rows, positions.clone(), out, rule.group, member);
                done += positions.len();
                position = positions.end % block;
                if position == 0 && rule.length.is_some() {
                    memory.close_block(simd, self.rows);
                }
            }
        }
    }
}

impl Memory {
    /// Adds the terms at these positions, and writes their directions for the members of a group
    /// from `member` on.
    #[inline(always)]
    fn extend<A: Arithmetic>(
        &mut self,
        simd: A,
        rows: &[f64],
        positions: Range<usize>,
        out: &mut [A::V],
        group: usize,
        member: usize,
    ) {
        let heads = vectors::<A::V>(&mut self.heads)
            .as_chunks_mut::<TOGETHER>()
            .0;
        let tails = vectors::<A::V>(&mut self.tails).as_chunks::<TOGETHER>().0;
        let rows: &[A::V] = bytemuck::cast_slice(rows);
        let count = heads.len();
        let block = self.terms.len();
        let before = self.carried;
        for (j, stored) in heads.iter_mut().enumerate() {
            let mut heads = *stored;
            let mut carried = [simd.splat(0.0); TOGETHER];
            unrolled!(i < 4 => { carried[i] = simd.splat(before[i]) });
            let tails = tails.get(j * block + positions.start..).unwrap_or(&[]);
            for (step, terms) in self.terms[positions.clone()].iter().enumerate() {
                let at = (step * group + member) * count + j;
                let tail = tails.get(step);
                unrolled!(i < 4 => {
                    let head = simd.add(heads[i], rows[terms[i].vector + j]);
                    out[at + i * count] = match tail {
                        Some(tail) => simd.add_product(carried[i], tail[i], head),
                        None => head,
                    };
                    let factor = simd.splat(terms[i].factor);
                    heads[i] = simd.mul(head, factor);
                    if tail.is_some() {
                        carried[i] = simd.mul(carried[i], factor);
                    }
                });
            }
            *stored = heads;
            unrolled!(i < 4 => { self.carried[i] = bytemuck::cast_slice(&[carried[i]])[0] });
        }
    }

    /// Sums the tails of a full block, and starts the next. The last position's tail stays zero.
    #[inline(always)]
    fn close_block<A: Arithmetic>(&mut self, simd: A, rows: &[f64]) {
        let rows: &[A::V] = bytemuck::cast_slice(rows);
        let heads = vectors::<A::V>(&mut self.heads)
            .as_chunks_mut::<TOGETHER>()
            .0;
        let tails = vectors::<A::V>(&mut self.tails)
            .as_chunks_mut::<TOGETHER>()
            .0;
        let block = self.terms.len();
        for (j, head) in heads.iter_mut().enumerate() {
            let mut sums = [simd.splat(0.0); TOGETHER];
            let mut scales = [simd.splat(1.0); TOGETHER];
            *head = sums;
            let tails = &mut tails[j * block..][..block - 1];
            for (terms, tail) in self.terms[1..].iter().zip(tails).rev() {
                unrolled!(i < 4 => {
                    scales[i] = simd.mul(scales[i], simd.splat(terms[i].factor));
                    sums[i] = simd.add_product(scales[i], rows[terms[i].vector + j], sums[i]);
                });
                *tail = sums;
            }
        }
        self.carried = [1.0; TOGETHER];
    }
}
