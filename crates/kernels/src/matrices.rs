//! A matrix and a vector at each state. At every step the replicas are sorted by state, so that several
//! share each load of a matrix.

use std::ops::Range;

use surestep_sa::source::DenseChain;
use surestep_simd::{Aligned, Arithmetic, Isa, Vectorised, as_vectors, unrolled, vectors};

use crate::batch::{BATCH_ROOM, Batch, StepKernel};
use crate::job::Job;
use crate::memory::{Average, Column};
use crate::runs::{Arrangement, Runs};
use crate::step_sizes::Stretch;
use surestep_draws::{LANES, Transitions, Walker};

/// The most replicas that share a matrix. Where registers are short, four do.
const TILE: usize = 6;

/// The most replicas in a batch.
const MOST_REPLICAS: usize = 2048;

pub(crate) struct Matrices<'a> {
    job: &'a Job<'a>,
    transitions: Transitions<'a>,
    states: usize,
    /// By outcome, the state that it starts from. A step uses the state that it arrives at, so the
    /// walkers stay one edge ahead.
    origins: Vec<u32>,
    /// The vectors in a band of rows, which are summed in registers.
    band: usize,
    /// The dimension, rounded up to whole bands.
    padded: usize,
    /// By state and by band, the columns `b̄ − Ā·θ*` and then those of `Ā`.
    table: Aligned,
}

impl<'a> Matrices<'a> {
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a DenseChain) -> Self {
        let dimension = job.dimension();
        let width = job.plan.instructions.width();
        let states = chain.matrices().len();
        let band = match dimension.div_ceil(width) {
            count @ ..=3 => count,
            count => 2 + usize::from(count.next_multiple_of(3) <= count.next_multiple_of(2)),
        };
        let rows = band * width;
        let padded = dimension.next_multiple_of(rows);
        let columns = 1 + dimension;
        let mut table = Aligned::zeros(states * padded * columns);
        for (state, bands) in table.chunks_mut(padded * columns).enumerate() {
            let mut noise = vec![0.0; dimension];
            chain
                .update(state)
                .add_drift(1.0, 1.0, &job.origin, &mut noise);
            let matrix = (0..dimension).map(|j| chain.matrices()[state].col_as_slice(j));
            for (j, column) in [noise.as_slice()].into_iter().chain(matrix).enumerate() {
                for (part, band) in column.chunks(rows).zip(bands.chunks_mut(rows * columns)) {
                    band[j * rows..][..part.len()].copy_from_slice(part);
                }
            }
        }
        let edges = chain.chain().kernel().edges();
        let transitions = Transitions::new(chain.chain());
        Self {
            job,
            origins: transitions.by_outcome(|edge| edges[edge].from as u32),
            transitions,
            states,
            band,
            padded,
            table,
        }
    }

    /// Whether sorting this many replicas saves more than it costs. The numbers are the same
    /// either way.
    fn sorts(&self, replicas: usize) -> bool {
        self.padded > self.job.plan.instructions.width() && replicas >= 3 * self.states
    }
}

impl StepKernel for Matrices<'_> {
    fn batch_size(&self) -> usize {
        let fit = BATCH_ROOM / (2 * self.padded * self.job.schedules());
        let sorted = MOST_REPLICAS.min(48 * self.states).min(fit);
        if self.sorts(sorted) {
            sorted.next_multiple_of(LANES)
        } else {
            LANES
        }
    }

    fn longest_stretch(&self) -> usize {
        16
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let plan = self.job.plan;
        let walker = |first: usize| {
            let lanes = first..replicas.end.min(first + LANES);
            let mut walker = Walker::new(&self.transitions, plan.instructions, plan.seed, lanes);
            walker.walk(1);
            walker
        };
        let count = replicas.len();
        let arrangement = Arrangement {
            lanes: 1,
            length: self.padded,
            replicas: count + 1,
            blocks: self.job.schedules(),
        };
        Box::new(Replicas {
            kernel: self,
            walkers: replicas.clone().step_by(LANES).map(walker).collect(),
            runs: Runs::new(self.job, arrangement, Average::Sum),
            drifts: Aligned::zeros(TILE * self.padded),
            queues: self.sorts(count).then(|| Queues::new(self.states, count)),
        })
    }
}

/// The replicas at each state.
struct Queues {
    /// The length of a queue: an odd number of cache lines, so that queues do not compete for a set.
    room: usize,
    replicas: Vec<u32>,
    /// Where each queue ends among those.
    ends: Vec<u32>,
}

impl Queues {
    fn new(states: usize, replicas: usize) -> Self {
        let room = 16 * ((replicas + TILE).div_ceil(16) | 1);
        Self {
            room,
            replicas: vec![0; states * room],
            ends: vec![0; states],
        }
    }

    /// Sorts the replicas at one step of their last walk. The spare fills up each last tile.
    #[inline(never)]
    fn sort(&mut self, origins: &[u32], walkers: &[Walker<'_>], step: usize) {
        let queued = self.replicas.as_mut_slice();
        let ends = self.ends.as_mut_slice();
        for (state, end) in ends.iter_mut().enumerate() {
            *end = (state * self.room) as u32;
        }
        let mut replica = 0;
        for walker in walkers {
            let states = walker.look_up(origins, 0, walker.replicas());
            for lane in 0..walker.replicas() {
                let end = &mut ends[*states.get(step, lane) as usize];
                let at = *end;
                *end = at + 1;
                queued[at as usize] = replica;
                replica += 1;
            }
        }
        for &mut end in ends {
            queued[end as usize..][..TILE].fill(replica);
        }
    }
}

struct Replicas<'a> {
    kernel: &'a Matrices<'a>,
    walkers: Vec<Walker<'a>>,
    /// Each schedule has a spare after its replicas.
    runs: Runs<'a>,
    /// Room for the drifts of a tile.
    drifts: Aligned,
    queues: Option<Queues>,
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        for walker in &mut self.walkers {
            walker.walk(stretch.len);
        }
        match self.kernel.band {
            1 => instructions.run(Steps::<1>(self, stretch)),
            2 => instructions.run(Steps::<2>(self, stretch)),
            _ => instructions.run(Steps::<3>(self, stretch)),
        }
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        self.runs.read(replica, schedule, average_over, out);
    }

    fn squared_errors(&self, out: &mut [f64]) -> bool {
        self.runs.squared_errors(out)
    }

    fn flush_negligible(&mut self) {
        self.runs.iterates.flush_negligible();
    }
}

/// A stretch on bands of `BAND` vectors.
struct Steps<'a, 'b, const BAND: usize>(&'a mut Replicas<'b>, Stretch<'a>);

impl<const BAND: usize> Vectorised for Steps<'_, '_, BAND> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Steps(batch, stretch) = self;
        let kernel = batch.kernel;
        let dimension = kernel.job.dimension();
        let bands = kernel.padded / (BAND * S::WIDTH);
        let per_state = bands * (1 + dimension);
        let per_schedule = bands * batch.runs.arrangement.replicas;
        let table = as_vectors::<S::f64s>(&kernel.table).as_chunks::<BAND>().0;
        let (thetas, totals) = batch.runs.iterates.split::<S::f64s>();
        let thetas = thetas.as_chunks_mut().0.chunks_exact_mut(per_schedule);
        let totals = totals.as_chunks_mut().0.chunks_exact_mut(per_schedule);
        for (schedule, (thetas, totals)) in thetas.zip(totals).enumerate() {
            for step in 0..stretch.len {
                let mut mover = Mover::<S, BAND> {
                    simd,
                    size: simd.splat(stretch.sizes(step)[schedule]),
                    adds_up: stretch.is_even(step),
                    bands,
                    dimension,
                    thetas,
                    totals,
                    drifts: vectors(&mut batch.drifts).as_chunks_mut().0,
                };
                if let Some(queues) = &mut batch.queues {
                    queues.sort(&kernel.origins, &batch.walkers, step);
                    for (state, &end) in queues.ends.iter().enumerate() {
                        let matrix = &table[state * per_state..][..per_state];
                        let queue = &queues.replicas[state * queues.room..];
                        let count = end as usize - state * queues.room;
                        if const { 2 * TILE * BAND <= S::REGISTER_COUNT + 4 } {
                            mover.move_queue::<TILE, { TILE / 2 }>(matrix, queue, count);
                        } else {
                            mover.move_queue::<4, 2>(matrix, queue, count);
                        }
                    }
                    continue;
                }
                for (index, walker) in batch.walkers.iter().enumerate() {
                    let states = walker.look_up(&kernel.origins, 0, walker.replicas());
                    for lane in 0..walker.replicas() {
                        let matrix =
                            &table[*states.get(step, lane) as usize * per_state..][..per_state];
                        mover.move_tile(matrix, [(index * LANES + lane) as u32]);
                    }
                }
            }
        }
    }
}

/// One step under one schedule.
struct Mover<'a, S: Isa, const BAND: usize> {
    simd: S,
    size: S::f64s,
    /// Whether the step adds to the sums of the iterates.
    adds_up: bool,
    bands: usize,
    dimension: usize,
    thetas: &'a mut [[S::f64s; BAND]],
    totals: &'a mut [[S::f64s; BAND]],
    drifts: &'a mut [[S::f64s; BAND]],
}

impl<S: Isa, const BAND: usize> Mover<'_, S, BAND> {
    /// Moves the first `count` replicas of a queue, `N` at a time, and the last few `HALF` at a time.
    #[inline(always)]
    fn move_queue<const N: usize, const HALF: usize>(
        &mut self,
        matrix: &[[S::f64s; BAND]],
        queue: &[u32],
        count: usize,
    ) {
        let (tiles, rest) = queue[..count + HALF - 1].as_chunks::<N>();
        for &tile in tiles {
            // The sums of a batch outgrow the first cache.
            for replica in tile.into_iter().filter(|_| self.adds_up) {
                let total = self
                    .totals
                    .as_ptr()
                    .wrapping_add(replica as usize * self.bands);
                (0..BAND).for_each(|row| {
                    self.simd
                        .prefetch(total.cast::<S::f64s>().wrapping_add(row))
                });
            }
            self.move_tile(matrix, tile);
        }
        if let Some(&tile) = rest.first_chunk::<HALF>() {
            self.move_tile(matrix, tile);
        }
    }

    /// Moves `N` replicas that arrive at the state with this matrix.
    #[inline(always)]
    fn move_tile<const N: usize>(&mut self, matrix: &[[S::f64s; BAND]], replicas: [u32; N]) {
        if self.bands == 1 {
            return self.add(0, 1, replicas, self.drifts(matrix, 1, replicas));
        }
        for band in 0..self.bands {
            let drifts = self.drifts(&matrix[band * (1 + self.dimension)..], self.bands, replicas);
            self.drifts.as_chunks_mut().0[band] = drifts;
        }
        for band in 0..self.bands {
            let drifts = self.drifts.as_chunks().0[band];
            self.add(band, self.bands, replicas, drifts);
        }
    }

    /// `ε − Ā·θ̃` of each replica, on the rows of the band whose columns come first in `columns`.
    #[inline(always)]
    fn drifts<const N: usize>(
        &self,
        columns: &[[S::f64s; BAND]],
        bands: usize,
        replicas: [u32; N],
    ) -> [[S::f64s; BAND]; N] {
        let simd = self.simd;
        let mut drifts = [columns[0]; N];
        let mut thetas: [&[f64]; N] = [&[]; N];
        for (theta, replica) in thetas.iter_mut().zip(replicas) {
            let whole = &self.thetas[replica as usize * bands..][..bands];
            *theta = &bytemuck::cast_slice(whole.as_flattened())[..self.dimension];
        }
        let columns = &columns[1..][..self.dimension];
        macro_rules! subtract {
            ($column:expr, $i:ident => $entry:expr) => {
                for $i in 0..N {
                    for row in 0..BAND {
                        drifts[$i][row] =
                            simd.sub_product($column[row], simd.splat($entry), drifts[$i][row]);
                    }
                }
            };
        }
        for (index, eight) in columns.as_chunks::<8>().0.iter().enumerate() {
            unrolled!(k < 8 => { subtract!(eight[k], i => thetas[i].as_chunks::<8>().0[index][k]) });
        }
        for j in self.dimension / 8 * 8..self.dimension {
            subtract!(columns[j], i => thetas[i][j]);
        }
        drifts
    }

    /// Adds the step size times each drift to one band of each iterate.
    #[inline(always)]
    fn add<const N: usize>(
        &mut self,
        band: usize,
        bands: usize,
        replicas: [u32; N],
        mut drifts: [[S::f64s; BAND]; N],
    ) {
        let simd = self.simd;
        for (replica, drift) in replicas.into_iter().zip(&mut drifts) {
            let theta = &mut self.thetas[replica as usize * bands + band];
            for row in 0..BAND {
                let before = theta[row];
                theta[row] = simd.add_product(self.size, drift[row], before);
                drift[row] = simd.add(before, theta[row]);
            }
        }
        if self.adds_up {
            for (replica, sums) in replicas.into_iter().zip(&drifts) {
                let total = &mut self.totals[replica as usize * bands + band];
                for row in 0..BAND {
                    total[row] = simd.add(total[row], sums[row]);
                }
            }
        }
    }
}
