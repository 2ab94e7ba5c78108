//! Truncated traces over dense features. They do not depend on `θ`, so one serves all of a replica's schedules.
//!
//! A truncated trace never subtracts its oldest term, so rounding cannot build up. As in
//! [`surestep_sa::Trace`], time is cut into blocks of `τ` steps, and the trace is the sum over this
//! block plus a stored tail of the last.

use std::ops::Range;

use surestep_simd::{Aligned, Arithmetic, Isa, Several, Vectorised, unrolled, vectors};

use crate::dense_edges::{DenseEdges, Record};
use surestep_draws::Walker;

/// The replicas whose traces move in turn, to hide the latency of each.
pub(crate) const TOGETHER: usize = 4;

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

/// The sizes of a chain's trace.
pub(crate) struct DenseTrace {
    /// `τ`.
    pub(crate) length: usize,
    pub(crate) padded: usize,
}

impl DenseTrace {
    /// The longest stretch whose directions stay in the first cache.
    pub(crate) fn longest_stretch(&self) -> usize {
        1 << (DIRECTIONS_ROOM / (TOGETHER * self.padded))
            .clamp(16, 64)
            .ilog2()
    }

    /// Empty traces for this many replicas, a multiple of [`TOGETHER`].
    pub(crate) fn start(&self, replicas: usize) -> Traces<'_> {
        let empty = Memory {
            terms: vec![Default::default(); self.length],
            heads: Aligned::zeros(TOGETHER * self.padded),
            carried: [1.0; TOGETHER],
            tails: Aligned::zeros(self.length * TOGETHER * self.padded),
        };
        Traces {
            rule: self,
            memories: vec![empty; replicas / TOGETHER],
            directions: Aligned::zeros((self.longest_stretch() + 1) * TOGETHER * self.padded),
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
    /// Takes in the last walk of the replicas from the lane `first` on, which covers these steps
    /// of the run. Returns the directions `z`: a padded row by step, and then by replica.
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
        let memory = &mut self.traces.memories[self.first / TOGETHER];
        let path = self.walker.look_up(self.records, self.first, TOGETHER);
        let mut position = (self.steps.start % rule.length as u64) as usize;
        let mut done = 0;
        while done < len {
            let positions = position..rule.length.min(position + len - done);
            for (step, terms) in (done..).zip(&mut memory.terms[positions.clone()]) {
                unrolled!(i < 4 => {
                    let record = path.get(step, i);
                    terms[i] = Term { vector: record.datum.row as usize / A::WIDTH, factor: record.coupling };
                });
            }
            let out = &mut directions[done * TOGETHER * count..];
            memory.extend(simd, self.rows, positions.clone(), out);
            done += positions.len();
            position = positions.end % rule.length;
            if position == 0 {
                memory.close_block(simd, self.rows);
            }
        }
    }
}

impl Memory {
    /// Adds the terms at these positions, and writes their directions.
    #[inline(always)]
    fn extend<A: Arithmetic>(
        &mut self,
        simd: A,
        rows: &[f64],
        positions: Range<usize>,
        out: &mut [A::V],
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
            let tails = &tails[j * block..][positions.clone()];
            for (step, (terms, tail)) in self.terms[positions.clone()].iter().zip(tails).enumerate()
            {
                let at = step * TOGETHER * count + j;
                unrolled!(i < 4 => {
                    let head = simd.add(heads[i], rows[terms[i].vector + j]);
                    out[at + i * count] = simd.add_product(carried[i], tail[i], head);
                    let factor = simd.splat(terms[i].factor);
                    heads[i] = simd.mul(head, factor);
                    carried[i] = simd.mul(carried[i], factor);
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
