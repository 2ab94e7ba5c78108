//! How the runs of one call are split into teams, and where each keeps its numbers and vectors.

use std::ops::Range;

use indexmap::IndexMap;
use surestep_simd::{InstructionSet, LINE};

use super::rule::{DenseRule, Temporary};
use crate::lower::Atom;

/// The numbers that the vectors of a call's runs should stay within: half a first-level cache.
const ROOM: usize = 3072;

/// Some vectors of one size that lie together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Buffer {
    /// A variable, with its past.
    Kept(usize),
    /// The sum of `θ` after each step.
    Total,
    /// A vector that is [written out](DenseRule::written_out), at an even and at an odd step.
    Written(Atom),
    /// The two parts of the output error.
    Errors,
}

/// Offsets and lengths count numbers. The memory begins with the rule's lists, and each team's part
/// begins with its numbers. A *strand* is a path of a team, or a block where the lanes are schedules.
#[derive(Clone, Debug)]
pub(super) struct Memory {
    pub(super) width: usize,
    /// The most paths in a team.
    pub(super) team: usize,
    pub(super) teams: usize,
    paths: usize,
    /// By temporary.
    pub(super) lists: IndexMap<usize, usize>,
    first_team: usize,
    team_len: usize,
    /// Each one's offset in a team's part, the length of a vector, and that of a strand's vectors.
    buffers: IndexMap<Buffer, [usize; 3]>,
}

impl DenseRule {
    /// The paths in a team, and the teams of a call. These take turns, so that one can work while
    /// another waits for a sum across lanes.
    fn shape(&self, instructions: InstructionSet, blocks: usize) -> [usize; 2] {
        let width = instructions.width();
        let cost = self.cost(self.is_across);
        let (len, most) = match self.is_across {
            true => (self.dimension * blocks, 1),
            false => (self.dimension.div_ceil(width), width),
        };
        let operations = len * cost.operations.max(1);
        let fit = ROOM / (cost.vectors * len * width).max(1);
        // The paths whose passes together take about as long as one of them waits.
        let paths = (160 / operations).clamp(2, 2 * LINE).min(fit.max(1));
        let team = (1 << paths.div_ceil(2).ilog2()).min(most);
        [
            team,
            (paths / team).min(if self.is_across { 3 } else { 2 * LINE / width }),
        ]
    }

    /// The most paths of a call with this many blocks.
    pub(crate) fn most_paths(&self, instructions: InstructionSet, blocks: usize) -> usize {
        self.shape(instructions, blocks).iter().product()
    }
}

impl Memory {
    pub(super) fn new(
        rule: &DenseRule,
        instructions: InstructionSet,
        paths: usize,
        blocks: usize,
    ) -> Self {
        let width = instructions.width();
        let [team, _] = rule.shape(instructions, blocks);
        let team = team.min(paths);
        // An odd number of cache lines keeps vectors from competing for a set of the cache.
        let odd = |len: usize| (len.div_ceil(LINE) | 1) * LINE;
        let along = odd(rule.dimension);
        let is_list = |&index: &usize| matches!(rule.temporary(index), Temporary::Scaled { .. });
        let lists: IndexMap<usize, usize> = (0..rule.temporaries.len())
            .filter(is_list)
            .zip((0..).step_by(along))
            .collect();

        let vectors = |atom: Atom| match rule.lies_across(atom) {
            true => [odd(rule.dimension * width), blocks],
            false => [along, team],
        };
        let kept = |variable: usize| vectors(Atom::Kept { variable, lag: 0 });
        let all = (rule
            .kept
            .iter()
            .map(|(&variable, own)| (Buffer::Kept(variable), kept(variable), own.ring)))
        .chain([(Buffer::Total, kept(0), usize::from(rule.sums_theta))])
        .chain(
            rule.written_out()
                .into_iter()
                .map(|atom| (Buffer::Written(atom), vectors(atom), 2)),
        )
        .chain([(Buffer::Errors, [LINE, blocks], 2)]);
        let mut team_len = (blocks * rule.algebra.memory_len() * width).next_multiple_of(LINE);
        let mut buffers = IndexMap::new();
        for (buffer, [len, strands], count) in all {
            buffers.insert(buffer, [team_len, len, count * len]);
            team_len += strands * count * len;
        }
        Self {
            width,
            team,
            teams: paths.div_ceil(team),
            paths,
            first_team: lists.len() * along,
            lists,
            team_len,
            buffers,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.team_start(self.teams)
    }

    pub(super) fn team_start(&self, team: usize) -> usize {
        self.first_team + team * self.team_len
    }

    pub(super) fn paths_of(&self, team: usize) -> Range<usize> {
        team * self.team..self.paths.min((team + 1) * self.team)
    }

    /// The length of each vector in a buffer.
    pub(super) fn vector_len(&self, buffer: Buffer) -> usize {
        self.buffers[&buffer][1]
    }

    /// Where the vector with this index begins.
    pub(super) fn start(&self, team: usize, buffer: Buffer, strand: usize, index: usize) -> usize {
        let [first, len, strand_len] = self.buffers[&buffer];
        self.team_start(team) + first + strand * strand_len + index * len
    }
}
