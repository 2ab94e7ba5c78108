//! How the runs of one call are split into teams, and where each keeps its numbers and vectors.

use std::ops::Range;

use foldhash::HashMap;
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

/// Where the vectors of a buffer are.
#[derive(Clone, Copy, Debug)]
pub(super) struct Region {
    first: usize,
    team_len: usize,
    strand_len: usize,
    pub(super) vector_len: usize,
}

impl Region {
    /// Where a strand's vector with this index begins.
    #[inline]
    pub(super) fn start(self, team: usize, strand: usize, index: usize) -> usize {
        self.first + team * self.team_len + strand * self.strand_len + index * self.vector_len
    }
}

/// Offsets and lengths count numbers. The memory begins with the rule's lists, and each team's part
/// begins with its numbers. A *strand* is a path of a team, or a block where the lanes are schedules.
#[derive(Clone, Debug)]
pub(super) struct Memory {
    pub(super) width: usize,
    /// The most paths in a team.
    pub(super) team: usize,
    pub(super) teams: usize,
    pub(super) paths: usize,
    pub(super) blocks: usize,
    /// By temporary, where its list begins.
    pub(super) lists: HashMap<usize, usize>,
    first_team: usize,
    team_len: usize,
    pub(super) regions: HashMap<Buffer, Region>,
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
        let most_teams = if self.is_across { 3 } else { 2 * LINE / width };
        [team, (paths / team).min(most_teams)]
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
        let is_list = |&index: &usize| matches!(rule.temporary(index), Temporary::Scaled(..));
        let lists: HashMap<usize, usize> = (0..rule.temporaries.len())
            .filter(is_list)
            .zip((0..).step_by(along))
            .collect();

        let first_team = lists.len() * along;
        let mut team_len = (blocks * rule.algebra.memory_len() * width).next_multiple_of(LINE);
        let mut regions = HashMap::default();
        // Makes room for `count` vectors in each strand.
        let mut allot = |buffer: Buffer, [vector_len, strands]: [usize; 2], count: usize| {
            let region = Region {
                first: first_team + team_len,
                team_len: 0,
                strand_len: count * vector_len,
                vector_len,
            };
            regions.insert(buffer, region);
            team_len += strands * region.strand_len;
        };
        let shape = |atom: Atom| match rule.lies_across(atom) {
            true => [odd(rule.dimension * width), blocks],
            false => [along, team],
        };
        let kept = |variable: usize| shape(Atom::Kept { variable, lag: 0 });
        for (&variable, own) in &rule.kept {
            allot(Buffer::Kept(variable), kept(variable), own.ring);
        }
        allot(Buffer::Total, kept(0), usize::from(rule.sums_theta));
        for atom in rule.written_out() {
            allot(Buffer::Written(atom), shape(atom), 2);
        }
        allot(Buffer::Errors, [LINE, blocks], 2);
        regions.values_mut().for_each(|own| own.team_len = team_len);
        Self {
            width,
            team,
            teams: paths.div_ceil(team),
            paths,
            blocks,
            lists,
            first_team,
            team_len,
            regions,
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
}
