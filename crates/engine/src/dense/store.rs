//! The vectors of a group of runs, with every coordinate stored.

use surestep_rule::{Input, Line};
use surestep_simd::{Aligned, LINE};

use super::code::{DenseRule, Ring};
use super::remembered::Reading;
use crate::members::Members;
use crate::numbers::{Numbers, flush};
use crate::table::Table;

/// Numbered buffers for each member, and then a buffer for each of the rule's lists.
#[derive(Clone, Debug)]
pub(super) struct Area {
    pub(super) values: Aligned,
    /// The runs in a member: the width if they fill the lanes, and else 1.
    pub(super) across: usize,
    pub(super) members: usize,
    pub(super) buffers: usize,
    /// The numbers in a buffer. It is an odd number of cache lines, so that buffers do not compete
    /// for a set of the cache.
    pub(super) buffer_len: usize,
}

impl Area {
    fn new(compiled: &DenseRule, dimension: usize, members: usize, across: usize) -> Self {
        let buffer_len = ((dimension.div_ceil(LINE) * across) | 1) * LINE;
        let mut values =
            Aligned::zeros((members * compiled.buffers + compiled.lists.len()) * buffer_len);
        let buffers = values
            .chunks_mut(buffer_len)
            .skip(members * compiled.buffers);
        for (buffer, list) in buffers.zip(&compiled.lists) {
            (buffer.chunks_mut(across).zip(list)).for_each(|(lanes, &entry)| lanes.fill(entry));
        }
        Self {
            values,
            across,
            members,
            buffers: compiled.buffers,
            buffer_len,
        }
    }

    fn first(&self, lane: usize, buffer: usize) -> usize {
        (lane / self.across * self.buffers + buffer) * self.buffer_len + lane % self.across
    }

    fn read(&self, lane: usize, buffer: usize, out: &mut [f64]) {
        let values = self.values[self.first(lane, buffer)..]
            .iter()
            .step_by(self.across);
        out.iter_mut()
            .zip(values)
            .for_each(|(out, entry)| *out = *entry);
    }

    fn write(&mut self, lane: usize, buffer: usize, vector: &[f64]) {
        let first = self.first(lane, buffer);
        let values = self.values[first..].iter_mut().step_by(self.across);
        values.zip(vector).for_each(|(out, entry)| *out = *entry);
    }
}

#[derive(Clone, Debug)]
pub(crate) struct DenseStore {
    /// What runs keep for themselves, and what those of a path share.
    pub(super) areas: [Area; 2],
    pub(super) dimension: usize,
    /// The steps by which the rings have turned.
    pub(super) turns: u64,
}

impl DenseStore {
    /// A member is `across` runs.
    pub(crate) fn new(
        compiled: &DenseRule,
        start: &[f64],
        members: &Members,
        across: usize,
    ) -> Self {
        let dimension = start.len();
        let mut own = Area::new(compiled, dimension, members.runs().div_ceil(across), across);
        (0..members.runs()).for_each(|lane| own.write(lane, compiled.rings[0].buffer(0, 0), start));
        let paths = members.paths.len() * usize::from(compiled.shares);
        Self {
            areas: [own, Area::new(compiled, dimension, paths, 1)],
            dimension,
            turns: 0,
        }
    }

    /// Writes `θ`, or its sum over the steps.
    pub(crate) fn read(&self, compiled: &DenseRule, lane: usize, is_sum: bool, out: &mut [f64]) {
        let buffer = match is_sum {
            true => compiled.total,
            false => compiled.rings[0].buffer(self.turns, 0),
        };
        self.areas[0].read(lane, buffer, &mut out[..self.dimension]);
    }

    /// Makes `θ` and all its past these weights.
    pub(crate) fn hold(&mut self, compiled: &DenseRule, lane: usize, weights: &[f64]) {
        let Ring { first, len, .. } = compiled.rings[0];
        for buffer in first..first + len {
            self.areas[0].write(lane, buffer, &weights[..self.dimension]);
        }
    }

    /// Computes a run's remembered products anew, from another past of its data.
    pub(crate) fn recall(
        &self,
        compiled: &DenseRule,
        numbers: &mut Numbers,
        [path, lane]: [usize; 2],
        table: Table<'_>,
        row: &dyn Fn(Input, usize) -> u32,
    ) {
        let mut vectors = [0; 2].map(|_| vec![0.0; self.dimension]);
        let fetch = |(line, lag): Reading, out: &mut [f64]| match line {
            Line::Kept(variable) => {
                let ring = compiled.rings[variable];
                let area = usize::from(ring.is_shared);
                self.areas[area].read([lane, path][area], ring.buffer(self.turns, lag), out);
            }
            Line::Input(input) => {
                out.fill(0.0);
                table.add_to(row(input, lag), 1.0, out);
            }
        };
        for remembered in &compiled.remembered {
            for age in 1..=remembered.line.depth {
                for ((line, lag), out) in remembered.pair.into_iter().zip(&mut vectors) {
                    fetch((line, lag + age), out);
                }
                let products = vectors[0].iter().zip(&vectors[1]).map(|(u, v)| u * v);
                numbers.get_mut(remembered.line.at(age))[lane] = products.sum();
            }
        }
    }

    pub(crate) fn flush_negligible(&mut self) {
        for area in &mut self.areas {
            let end = area.members * area.buffers * area.buffer_len;
            area.values[..end].iter_mut().for_each(flush);
        }
    }
}
