//! Takes as many replicas as fit through a simulation, in launches of limited work.

use std::ops::Range;

use rand::Rng as _;
use surestep_markov::stream;
use surestep_rule::Input;
use surestep_sim::{DRAWN, episode_length};

use crate::agenda::{Action, Measure, Probe, agenda};
use crate::layout::Layout;
use crate::subject::{Data, Subject};
use crate::tables::{RINGS, Tables};
use crate::{Arguments, BLOCK, Device, Error};

/// Fewer threads than this leave a large GPU partly idle, so their steps take no less time.
const FULL_LAUNCH: usize = 1 << 16;

/// The most runs of a batch. More would gain nothing, and 32 bits count these.
const MOST_RUNS: usize = 1 << 22;

/// The most step sizes that are tabulated for a launch.
const MOST_SIZES: u64 = 1 << 20;

/// The most steps of a launch on signals, whose samples are all drawn before it.
const SIGNAL_STRETCH: u64 = 512;

/// Roughly the multiplications that take as long as to draw a sample's two normal numbers.
const NORMALS_WORK: usize = 100;

/// What all batches of a simulation share.
pub(crate) struct Session<'a, D: Device> {
    device: &'a D,
    module: &'a D::Module,
    subject: &'a Subject<'a>,
    layout: &'a Layout<'a>,
    tables: Tables<D>,
    /// Roughly the multiplications that take as long as to measure one run.
    measure_work: f64,
    agenda: Vec<(u64, Action)>,
    /// The most steps that a probe takes.
    probe_steps: u64,
    work_per_launch: f64,
}

/// The sizes of a batch. Lengths count items of 64 bits.
struct Sizes {
    /// With those that fill up the last block.
    runs: usize,
    replicas: usize,
    vectors: usize,
    /// The vectors and then the words.
    state: usize,
    records: usize,
    step_sizes: usize,
    /// Of each ring of a replica's signals, or 0.
    ring: usize,
    /// The most steps of a launch.
    stretch: u64,
}

impl<'a, D: Device> Session<'a, D> {
    /// Uploads what the simulation needs besides its `data`.
    pub(crate) fn new(
        module: &'a D::Module,
        layout: &'a Layout<'a>,
        data: &'a Tables<D>,
        work_per_launch: f64,
    ) -> Result<Self, Error> {
        let subject = &layout.subject;
        let mut tables = Tables::new(&data.device, data.arguments);
        tables.add_simulation(layout)?;
        let terms = tables.add_forms(subject.simulation)?;
        let agenda = agenda(subject);
        let probes = agenda.iter().map(|(_, action)| match action {
            Action::Probe(probe) => probe.steps(),
            _ => 0,
        });
        Ok(Self {
            device: &data.device,
            module,
            subject,
            layout,
            tables,
            measure_work: 8.0 * (terms + 2 * layout.padded()) as f64,
            probe_steps: probes.max().unwrap_or(0),
            agenda,
            work_per_launch,
        })
    }

    /// The replicas of a batch, so that the fewest batches of one size fit the device's memory.
    pub(crate) fn batch_size(&self) -> Result<usize, Error> {
        // The driver needs some room of its own.
        let free = self.device.free_bytes()? / 8 * 7;
        // A measurement, a probe or a draw of signals is one launch, which cannot be cut in time.
        let longest = (self.layout.step_work * self.probe_steps as f64)
            .max(self.measure_work)
            .max(self.signal_work() * self.probe_steps.max(DRAWN as u64) as f64);
        let runs = (self.work_per_launch / longest) as usize;
        let runs = runs.clamp(FULL_LAUNCH / self.layout.threads, MOST_RUNS);
        let replicas = self.subject.simulation.replicas().len();
        let mut size = (runs / self.subject.plan().schedules.len()).clamp(1, replicas);
        while self.bytes(size) > free {
            if size == 1 {
                let needed = self.bytes(1);
                return Err(Error::OutOfMemory { needed, free });
            }
            size = size * 3 / 4;
        }
        Ok(replicas.div_ceil(replicas.div_ceil(size)))
    }

    fn bytes(&self, replicas: usize) -> usize {
        let sizes = self.sizes(replicas);
        let copies = 1 + usize::from(self.probe_steps > 0);
        // A replica's generator and its past take less than one more ring.
        let signals = sizes.replicas * (RINGS + 1) * sizes.ring;
        8 * (copies * sizes.state + sizes.records + sizes.step_sizes + signals)
    }

    fn sizes(&self, replicas: usize) -> Sizes {
        let layout = self.layout;
        let subject = self.subject;
        let schedules = subject.plan().schedules.len();
        let lag = subject.program.lag();
        let runs = (replicas * schedules).next_multiple_of(BLOCK / layout.threads);
        let replicas = runs.div_ceil(schedules);
        let vectors = replicas * schedules * layout.variables.stored_vectors * layout.padded();

        let affordable = (self.work_per_launch / self.step_work(runs)) as u64;
        let most = match subject.data {
            Data::Signal(..) => SIGNAL_STRETCH,
            Data::Chain(_) => MOST_SIZES,
        };
        let most = most
            .min(MOST_SIZES / schedules as u64)
            .min(subject.plan().steps);
        let stretch = affordable.min(most).max(1);
        // The steps whose data and sizes one launch can read.
        let reach = lag + stretch.max(self.probe_steps) as usize + 1;
        Sizes {
            runs,
            replicas,
            vectors,
            state: vectors + runs * layout.words(),
            records: runs * subject.simulation.record_len(),
            step_sizes: usize::from(self.tabulates()) * reach * schedules,
            ring: match subject.data {
                Data::Signal(signal, _) => (signal.memory() + reach + DRAWN).next_power_of_two(),
                Data::Chain(_) => 0,
            },
            stretch,
        }
    }

    /// The work of a step of this many runs, or of an episode.
    fn step_work(&self, runs: usize) -> f64 {
        let simulation = self.subject.simulation;
        let episode = simulation
            .is_in_episodes()
            .then(|| episode_length(self.subject.plan().source));
        let peaks = simulation
            .peak_interval()
            .map(|interval| self.measure_work / interval as f64);
        let step = self.layout.step_work + self.signal_work();
        let of_run = step * episode.flatten().unwrap_or(1.0) + peaks.unwrap_or(0.0);
        of_run * runs.max(FULL_LAUNCH / self.layout.threads) as f64
    }

    /// A run's share of the work of making one sample of its replica's signals.
    fn signal_work(&self) -> f64 {
        let Data::Signal(signal, input) = self.subject.data else {
            return 0.0;
        };
        let power = signal
            .epsilon()
            .map_or(0, |_| self.subject.program.dimension());
        let work =
            NORMALS_WORK + input.coefficients().len() + signal.desired().response.len() + power;
        work as f64 / self.subject.plan().schedules.len() as f64
    }

    /// Runs that count episodes are each at another step, and compute their own sizes.
    fn tabulates(&self) -> bool {
        self.subject.varies() && !self.subject.simulation.is_in_episodes()
    }

    /// Fills the records of these replicas.
    pub(crate) fn run(
        &self,
        replicas: Range<usize>,
        records: &mut [f64],
        progress: &dyn Fn(u64),
    ) -> Result<(), surestep_sa::Error> {
        let mut batch = Batch::begin(self, replicas.clone())?;
        let step_work = self.step_work(batch.sizes.runs);
        let measure_work = self.measure_work * batch.sizes.runs as f64;
        let mut reported = 0;
        let mut queued = 0.0;
        // Launches queue up until they are worth a wait.
        let mut account = |work: f64, done: u64| {
            queued += work;
            if queued >= self.work_per_launch / 2.0 {
                queued = 0.0;
                self.device.wait()?;
                progress((done - reported) * replicas.len() as u64);
                reported = done;
            }
            match self.subject.simulation.is_cancelled() {
                true => Err(surestep_sa::Error::Cancelled),
                false => Ok(()),
            }
        };
        for &(at, action) in &self.agenda {
            while batch.done < at {
                let steps = batch.sizes.stretch.min(at - batch.done);
                batch.advance(steps)?;
                account(step_work * steps as f64, batch.done)?;
            }
            match action {
                Action::Measure(measure) => {
                    batch.measure(measure)?;
                    account(measure_work, at)?;
                }
                Action::Probe(probe) => {
                    batch.probe(probe)?;
                    account(step_work * (probe.steps() + 2 * probe.points) as f64, at)?;
                }
                Action::BeginAverage => {}
            }
        }
        self.device
            .download(&batch.records, bytemuck::cast_slice_mut(records))?;
        progress((batch.done - reported) * replicas.len() as u64);
        Ok(())
    }
}

struct Batch<'a, D: Device> {
    session: &'a Session<'a, D>,
    sizes: Sizes,
    tables: Tables<D>,
    state: D::Buffer,
    /// Where probes take their steps.
    copy: Option<D::Buffer>,
    records: D::Buffer,
    done: u64,
    /// The samples of the signals that have been drawn.
    drawn: u64,
}

impl<'a, D: Device> Batch<'a, D> {
    fn begin(session: &'a Session<'a, D>, replicas: Range<usize>) -> Result<Self, Error> {
        let device = session.device;
        let sizes = session.sizes(replicas.len());
        let state = device.zeros(8 * sizes.state)?;
        let copy = (session.probe_steps > 0).then(|| device.zeros(8 * sizes.state));
        let records = device.zeros(8 * sizes.records)?;
        let mut tables = Tables::new(&session.tables.device, session.tables.arguments);
        tables.arguments = Arguments {
            vectors: device.address(&state),
            words: device.address(&state) + 8 * sizes.vectors as u64,
            records: device.address(&records),
            sizes: tables.zeros(sizes.step_sizes)?,
            first_replica: replicas.start as u64,
            replicas: sizes.replicas as u64,
            runs: sizes.runs as u64,
            ring: sizes.ring as u64,
            ..tables.arguments
        };
        if let Data::Signal(signal, _) = session.subject.data {
            let mut past = Vec::with_capacity(sizes.replicas * signal.memory());
            for replica in replicas {
                let mut rng = stream(tables.arguments.seed, replica as u64);
                // The kernel seeds its generator from the first four words.
                rng.fill_bytes(&mut [0; 32]);
                past.extend(signal.draw_past(&mut rng).samples);
            }
            past.resize(sizes.replicas * signal.memory(), 0.0);
            tables.arguments.past = tables.put(&past)?;
            tables.arguments.series = tables.zeros(sizes.replicas * RINGS * sizes.ring)?;
            tables.arguments.generators = tables.zeros(4 * sizes.replicas)?;
        }
        let batch = Self {
            session,
            sizes,
            tables,
            state,
            copy: copy.transpose()?,
            records,
            done: 0,
            drawn: 0,
        };
        batch.launch_on_runs("begin", &batch.tables.arguments)?;
        Ok(batch)
    }

    fn launch(&self, kernel: &str, threads: usize, arguments: &Arguments) -> Result<(), Error> {
        let Session { device, module, .. } = *self.session;
        // SAFETY: the module was generated from the subject and the layout that gave the tables and
        // the `Sizes`, and this batch and its session own every buffer.
        unsafe { device.launch(module, kernel, threads.div_ceil(BLOCK) as u32, arguments) }
    }

    fn launch_on_runs(&self, kernel: &str, arguments: &Arguments) -> Result<(), Error> {
        let threads = self.sizes.runs * self.session.layout.threads;
        self.launch(kernel, threads, arguments)
    }

    /// Draws the signals of the next `steps`, tabulates their sizes, and gives the arguments of a
    /// launch that takes them.
    fn prepare(&mut self, steps: u64) -> Result<Arguments, Error> {
        let program = &self.session.subject.program;
        let alpha_lag = program.depth(Input::Alpha).unwrap_or(0) as u64;
        let arguments = Arguments {
            from: self.done,
            to: self.done + steps,
            sizes_from: self.done.saturating_sub(alpha_lag),
            ..self.tables.arguments
        };
        if self.session.tabulates() {
            let count = (arguments.to - arguments.sizes_from) * arguments.schedule_count;
            self.launch("tabulate", count as usize, &arguments)?;
        }
        let needed = (arguments.to + program.lag() as u64).next_multiple_of(DRAWN as u64);
        if self.sizes.ring > 0 && needed > self.drawn {
            let samples = Arguments {
                from: self.drawn,
                to: needed,
                ..arguments
            };
            self.launch("draw", self.sizes.replicas, &samples)?;
            let count = self.sizes.replicas * (needed - self.drawn) as usize;
            self.launch("respond", count, &samples)?;
            self.drawn = needed;
        }
        Ok(arguments)
    }

    fn advance(&mut self, steps: u64) -> Result<(), Error> {
        let arguments = self.prepare(steps)?;
        self.done += steps;
        self.launch_on_runs("advance", &arguments)
    }

    fn measure(&self, measure: Measure) -> Result<(), Error> {
        let arguments = Arguments {
            from: self.done,
            is_averaged: measure.is_averaged.into(),
            error_offset: measure.error_offset,
            loss_offset: measure.loss_offset,
            ..self.tables.arguments
        };
        let threads = self.sizes.runs * self.session.layout.measuring_threads();
        self.launch("measure", threads, &arguments)
    }

    fn probe(&mut self, probe: Probe) -> Result<(), Error> {
        let device = self.session.device;
        let subject = self.session.subject;
        let mut arguments = Arguments {
            is_averaged: probe.is_averaged.into(),
            loss_offset: probe.offset as u64,
            points: probe.points,
            stride: probe.stride,
            writes_listed: probe.of_listed.into(),
            writes_unlisted: probe.of_unlisted.into(),
            ..self.prepare(probe.steps() + 1)?
        };
        if let Data::Signal(signal, _) = subject.data {
            // The innovation is independent of a window that does not hold it. Where the window does,
            // a plain filter's error on one datum is still averaged over it.
            let is_in_window = signal.window_delay() == 0;
            if !is_in_window || (subject.rule.is_none() && probe.points == 1) {
                let desired = signal.desired();
                let first = desired.response.first().filter(|_| desired.delay == 0);
                arguments.innovation_in_desired = first.copied().unwrap_or(0.0);
                arguments.innovation_in_window = is_in_window.into();
            }
        }
        if let Some(copy) = self.copy.as_mut().filter(|_| probe.steps() > 0) {
            device.copy(&self.state, copy)?;
            arguments.vectors = device.address(copy);
            arguments.words = arguments.vectors + 8 * self.sizes.vectors as u64;
        }
        self.launch_on_runs("probe", &arguments)
    }
}
