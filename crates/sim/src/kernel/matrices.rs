//! A matrix and a vector at each state. At every step the replicas are sorted by state, so that several
//! share each load of a matrix.

use std::ops::Range;

use super::{BATCH_ROOM, Batch, Kernel};
use crate::job::Job;
use crate::memory::{Column, Iterates, Place, load_unchecked, store_unchecked};
use crate::random::{LANES, Outcome, Step, Transitions, Walker};
use crate::step_sizes::Stretch;
use surestep_sa::source::DenseChain;
use surestep_simd::{Aligned, Arithmetic, Isa, Vectorised, unrolled, vectors};

/// The most replicas that share a matrix. Where registers are short, four do.
const TILE: usize = 6;

/// The most replicas in a batch.
const MOST_REPLICAS: usize = 2048;

pub(super) struct Matrices<'a> {
    job: &'a Job<'a>,
    transitions: Transitions<'a>,
    states: usize,
    /// By outcome, the state that it starts from.
    origins: Vec<u32>,
    /// The vectors in a band of rows, which are summed in registers.
    band: usize,
    /// The dimension, rounded up to whole bands.
    padded: usize,
    /// The columns of a band: `b̄ − Ā·θ*`, then those of `Ā`.
    columns: usize,
    /// By state, band and column.
    table: Aligned,
}

impl<'a> Matrices<'a> {
    pub(super) fn new(job: &'a Job<'a>, chain: &'a DenseChain) -> Self {
        let (dimension, width, states) = (
            job.dimension(),
            job.plan.instructions.width(),
            chain.matrices().len(),
        );
        let band = match dimension.div_ceil(width) {
            count @ ..=3 => count,
            count => 2 + usize::from(count.next_multiple_of(3) <= count.next_multiple_of(2)),
        };
        let (rows, padded) = (band * width, dimension.next_multiple_of(band * width));
        let columns = 1 + dimension;
        let mut table = Aligned::zeros(states * padded * columns);
        for (state, bands) in table.chunks_mut(padded * columns).enumerate() {
            let mut noise = vec![0.0; dimension];
            chain
                .update(state)
                .add_drift(1.0, 1.0, job.origin.as_slice(), &mut noise);
            let matrix = (0..dimension).map(|j| chain.matrices()[state].col_as_slice(j));
            for (j, column) in [noise.as_slice()].into_iter().chain(matrix).enumerate() {
                for (part, band) in column.chunks(rows).zip(bands.chunks_mut(rows * columns)) {
                    band[j * rows..][..part.len()].copy_from_slice(part);
                }
            }
        }
        // A step uses the state that it arrives at, which is where the next edge starts.
        let edges = chain.chain().kernel().edges();
        let transitions = Transitions::without_data(chain.chain());
        Self {
            job,
            origins: transitions.by_outcome(|edge| edges[edge].from as u32),
            transitions,
            states,
            band,
            padded,
            columns,
            table,
        }
    }

    /// Whether sorting this many replicas saves more than it costs. The numbers are the same
    /// either way.
    fn sorts(&self, replicas: usize) -> bool {
        self.padded > self.job.plan.instructions.width() && replicas >= 3 * self.states
    }
}

impl Kernel for Matrices<'_> {
    fn batch_size(&self) -> usize {
        let sorted = MOST_REPLICAS
            .min(48 * self.states)
            .min(BATCH_ROOM / (2 * self.padded * self.job.schedules()));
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
        let (plan, count) = (self.job.plan, replicas.len());
        let walker = |first: usize| {
            let mut walker = Walker::new(
                &self.transitions,
                plan.seed,
                first..replicas.end.min(first + LANES),
            );
            walker.walk(plan.instructions, 1);
            walker
        };
        let iterates = |_| {
            let places = (0..count).map(|replica| place(self, replica));
            Iterates::new((count + 1) * self.padded, &self.job.initial_error, places)
        };
        Box::new(Replicas {
            kernel: self,
            walkers: replicas.clone().step_by(LANES).map(walker).collect(),
            iterates: (0..self.job.schedules()).map(iterates).collect(),
            drifts: Aligned::zeros(TILE * self.padded),
            queues: self.sorts(count).then(|| Queues::new(self, count)),
        })
    }
}

fn place(kernel: &Matrices<'_>, replica: usize) -> Place {
    Place {
        first: replica * kernel.padded,
        stride: 1,
    }
}

/// The replicas at each state, each given by where its iterate starts.
struct Queues {
    /// The places in a queue: an odd number of cache lines, so that queues do not compete for a set.
    room: usize,
    places: Vec<u32>,
    /// Where each queue ends among the places.
    ends: Vec<u32>,
}

impl Queues {
    fn new(kernel: &Matrices<'_>, replicas: usize) -> Self {
        let room = 16 * ((replicas + TILE).div_ceil(16) | 1);
        Self {
            room,
            places: vec![0; kernel.states * room],
            ends: vec![0; kernel.states],
        }
    }

    /// Sorts the replicas at one step of their last walk. The spare fills up each last tile.
    #[inline(never)]
    fn sort(&mut self, kernel: &Matrices<'_>, paths: &[(&[Step], usize)], step: usize) {
        let (places, ends) = (self.places.as_mut_slice(), self.ends.as_mut_slice());
        ends.iter_mut()
            .zip((0..).step_by(self.room))
            .for_each(|(end, first)| *end = first);
        let (origins, padded, mut place) = (&*kernel.origins, kernel.padded as u32, 0);
        for &(path, replicas) in paths {
            let (quads, rest) = path[step][..replicas].as_chunks::<4>();
            let mut push = |outcome: Outcome| {
                // SAFETY: the outcome is this chain's, its origin is a state, and a queue has room for
                // every replica.
                unsafe {
                    let end = ends.get_unchecked_mut(*outcome.of(origins) as usize);
                    let at = *end;
                    *end = at + 1;
                    *places.get_unchecked_mut(at as usize) = place;
                }
                place += padded;
            };
            for quad in quads {
                // SAFETY: a quad starts at an even lane.
                unsafe { Outcome::four(quad) }
                    .into_iter()
                    .for_each(&mut push);
            }
            rest.iter().copied().for_each(push);
        }
        ends.iter()
            .for_each(|&end| places[end as usize..][..TILE].fill(place));
    }
}

struct Replicas<'a> {
    kernel: &'a Matrices<'a>,
    walkers: Vec<Walker<'a>>,
    /// By schedule. Each has a spare after the replicas.
    iterates: Vec<Iterates>,
    drifts: Aligned,
    queues: Option<Queues>,
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        for walker in &mut self.walkers {
            walker.walk(instructions, stretch.len);
        }
        match self.kernel.band {
            1 => instructions.run(Steps::<1>(self, stretch)),
            2 => instructions.run(Steps::<2>(self, stretch)),
            _ => instructions.run(Steps::<3>(self, stretch)),
        }
    }

    #[inline(always)]
    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        self.iterates[schedule].read(place(self.kernel, replica), average_over, out);
    }

    fn flush_negligible(&mut self) {
        self.iterates
            .iter_mut()
            .for_each(Iterates::flush_negligible);
    }
}

struct Steps<'a, 'b, const BAND: usize>(&'a mut Replicas<'b>, Stretch<'a>);

impl<const BAND: usize> Vectorised for Steps<'_, '_, BAND> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Steps(
            Replicas {
                kernel,
                walkers,
                iterates,
                drifts,
                queues,
            },
            stretch,
        ) = self;
        let (bands, origins) = (kernel.padded / (BAND * S::WIDTH), &*kernel.origins);
        let table: &[[S::f64s; BAND]] = bytemuck::cast_slice(&kernel.table).as_chunks().0;
        let (per_state, drifts) = (bands * kernel.columns, vectors(drifts).as_chunks_mut().0);
        let paths: Vec<_> = walkers
            .iter()
            .map(|walker| (walker.path(), walker.replicas()))
            .collect();
        for (schedule, iterates) in iterates.iter_mut().enumerate() {
            let (thetas, totals) = iterates.split();
            for step in 0..stretch.len {
                let (size, even) = (
                    simd.splat(stretch.sizes(step)[schedule]),
                    stretch.is_even(step),
                );
                let mut mover = Mover::<S, BAND> {
                    simd,
                    size,
                    even,
                    bands,
                    columns: kernel.columns,
                    thetas,
                    totals,
                    drifts,
                };
                if let Some(queues) = queues {
                    queues.sort(kernel, &paths, step);
                    for (state, &end) in queues.ends.iter().enumerate() {
                        let matrix = &table[state * per_state..][..per_state];
                        let (queue, count) = (
                            &queues.places[state * queues.room..],
                            end as usize - state * queues.room,
                        );
                        // SAFETY: a queue holds the places of replicas and of the spare.
                        unsafe {
                            if const { 2 * TILE * BAND <= S::REGISTER_COUNT + 4 } {
                                mover.step_all::<TILE, { TILE / 2 }>(matrix, queue, count);
                            } else {
                                mover.step_all::<4, 2>(matrix, queue, count);
                            }
                        }
                    }
                    continue;
                }
                let mut place = 0;
                for &(path, replicas) in &paths {
                    for &outcome in &path[step][..replicas] {
                        // SAFETY: the outcome is this table's, and the place a replica's.
                        unsafe {
                            let state = *outcome.of(origins) as usize;
                            mover.step(&table[state * per_state..][..per_state], [place]);
                        }
                        place += kernel.padded as u32;
                    }
                }
            }
        }
    }
}

/// One step under one schedule. Every place that a method takes must be where an iterate starts.
struct Mover<'a, S: Isa, const BAND: usize> {
    simd: S,
    size: S::f64s,
    even: bool,
    bands: usize,
    columns: usize,
    thetas: &'a mut [f64],
    totals: &'a mut [f64],
    drifts: &'a mut [[S::f64s; BAND]],
}

impl<S: Isa, const BAND: usize> Mover<'_, S, BAND> {
    /// Moves the first `count` replicas of a queue, `N` at a time, and the last few `HALF` at a time.
    #[inline(always)]
    unsafe fn step_all<const N: usize, const HALF: usize>(
        &mut self,
        matrix: &[[S::f64s; BAND]],
        queue: &[u32],
        count: usize,
    ) {
        let (tiles, rest) = queue[..count + HALF - 1].as_chunks::<N>();
        for &tile in tiles {
            // SAFETY: as the caller vouches.
            unsafe { self.step(matrix, tile) };
        }
        if let Some(&tile) = rest.first_chunk::<HALF>() {
            // SAFETY: likewise.
            unsafe { self.step(matrix, tile) };
        }
    }

    /// Moves `N` replicas that arrive at the state with this matrix.
    #[inline(always)]
    unsafe fn step<const N: usize>(&mut self, matrix: &[[S::f64s; BAND]], places: [u32; N]) {
        // SAFETY: as the caller vouches.
        unsafe {
            if self.bands == 1 {
                return self.add(0, places, self.drifts(matrix, places));
            }
            for band in 0..self.bands {
                let drifts = self.drifts(&matrix[band * self.columns..][..self.columns], places);
                self.drifts.as_chunks_mut().0[band] = drifts;
            }
            for band in 0..self.bands {
                let drifts = self.drifts.as_chunks().0[band];
                self.add(band, places, drifts);
            }
        }
    }

    /// `ε − Ā·θ̃` of each replica, on the rows of one band.
    #[inline(always)]
    unsafe fn drifts<const N: usize>(
        &self,
        band: &[[S::f64s; BAND]],
        places: [u32; N],
    ) -> [[S::f64s; BAND]; N] {
        let (simd, mut drifts) = (self.simd, [band[0]; N]);
        macro_rules! subtract {
            ($first:expr, $columns:expr) => {
                for (k, column) in $columns.iter().enumerate() {
                    for i in 0..N {
                        let at = places[i] as usize + $first + k;
                        // SAFETY: a padded iterate has an entry for each column.
                        let entry = unsafe { load_unchecked(self.thetas, at) };
                        for row in 0..BAND {
                            drifts[i][row] =
                                simd.sub_product(column[row], simd.splat(entry), drifts[i][row]);
                        }
                    }
                }
            };
        }
        let (eights, rest) = band[1..].as_chunks::<8>();
        for (index, columns) in eights.iter().enumerate() {
            unrolled!(pair < 4 => { subtract!(8 * index + 2 * pair, columns[2 * pair..][..2]) });
        }
        for (index, column) in rest.as_chunks::<1>().0.iter().enumerate() {
            subtract!(8 * eights.len() + index, column);
        }
        drifts
    }

    /// Adds the step size times each drift to one band of each iterate.
    #[inline(always)]
    unsafe fn add<const N: usize>(
        &mut self,
        band: usize,
        places: [u32; N],
        mut drifts: [[S::f64s; BAND]; N],
    ) {
        let (simd, at) = (self.simd, |i: usize, row: usize| {
            places[i] as usize + (band * BAND + row) * S::WIDTH
        });
        // SAFETY: the bands lie within a padded iterate, and the sums are laid out alike.
        unsafe {
            for (i, drift) in drifts.iter_mut().enumerate() {
                for (row, entries) in drift.iter_mut().enumerate() {
                    let before = load_unchecked(self.thetas, at(i, row));
                    let after = simd.add_product(self.size, *entries, before);
                    store_unchecked(self.thetas, at(i, row), after);
                    *entries = simd.add(before, after);
                }
            }
            if self.even {
                for (i, sums) in drifts.iter().enumerate() {
                    for (row, &sum) in sums.iter().enumerate() {
                        let total = simd.add(load_unchecked(self.totals, at(i, row)), sum);
                        store_unchecked(self.totals, at(i, row), total);
                    }
                }
            }
        }
    }
}
