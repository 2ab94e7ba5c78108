//! Any algorithm in normal form, with a run in each lane.

use std::ops::Range;

use surestep_kernels::{Batch, Column, Job, OutputError, StepKernel, Stretch};
use surestep_markov::{Rng, stream};
use surestep_rule::{Input, Line, Machine};
use surestep_sa::Source;
use surestep_sa::rule::{Feed, InVectors, RuleSource};
use surestep_simd::{Isa, Vectorised};

/// The runs that share each instruction of the rule.
const LANES: usize = 16;

/// The most steps at a time. One stretch starts at each multiple of it, wherever the checkpoints are.
const STRETCH: u64 = 32;

/// Smaller numbers are on their way to becoming subnormal, which is slow.
const NEGLIGIBLE: f64 = 1e-150;

/// One datum shows a filter's last output error with much noise. So it is averaged over this many
/// points on both sides of the last step, within this share of the run and this many steps.
const SMOOTHING_POINTS: u64 = 64;
const SMOOTHING_SHARE: u64 = 32;
const SMOOTHING_REACH: u64 = 512;

/// The nanoseconds of one step of one replica, under this many schedules.
pub(super) fn nanoseconds(source: &RuleSource, schedules: usize) -> f64 {
    let dimension = source.program().dimension() as f64;
    let draw = match source.data() {
        Source::RankOne(_) => 12.0 + 0.7 * dimension,
        Source::Signal(_) => 25.0 + dimension,
        _ => 40.0 + 6.0 * dimension,
    };
    draw + 0.4 * schedules as f64 * (source.program().work() + 2.0 * dimension)
}

pub(super) struct RuleKernel<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) source: &'a RuleSource,
}

impl StepKernel for RuleKernel<'_> {
    fn batch_size(&self) -> usize {
        LANES
    }

    fn longest_stretch(&self) -> usize {
        STRETCH as usize
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let Self { job, source } = *self;
        let schedules = job.schedules();
        let runs = replicas.len() * schedules;
        let group = |first: usize| {
            let end = runs.min(first + LANES);
            // A replica whose runs lie in two groups draws the same path in each.
            let path = |replica: usize| {
                let mut rng = stream(job.plan.seed, (replicas.start + replica) as u64);
                let own = (replica * schedules).max(first)..((replica + 1) * schedules).min(end);
                Path {
                    feed: source.start(&mut rng),
                    rng,
                    lanes: own.start - first..own.end - first,
                }
            };
            let mut machine = Machine::new(source.program());
            for (entry, &start) in machine.line_mut(Line::THETA, 0).iter_mut().zip(&job.start) {
                entry[..end - first].fill(start);
            }
            Group {
                machine,
                paths: (first / schedules..end.div_ceil(schedules))
                    .map(path)
                    .collect(),
                schedules: std::array::from_fn(|lane| (first + lane) % schedules),
                totals: vec![[0.0; LANES]; job.dimension()],
            }
        };
        let groups = (0..runs).step_by(LANES).map(group).collect();
        Box::new(Runs {
            job,
            source,
            groups,
            near_end: Vec::new(),
        })
    }
}

/// The data of one replica, and the lanes of its runs.
#[derive(Clone)]
struct Path {
    feed: Feed,
    rng: Rng,
    lanes: Range<usize>,
}

#[derive(Clone)]
struct Group {
    machine: Machine<LANES>,
    paths: Vec<Path>,
    /// The index of each lane's schedule.
    schedules: [usize; LANES],
    /// The sum of `θ` after each step.
    totals: Vec<[f64; LANES]>,
}

struct Runs<'a> {
    job: &'a Job<'a>,
    source: &'a RuleSource,
    groups: Vec<Group>,
    /// A filter's groups as they were shortly before the last step.
    near_end: Vec<Group>,
}

impl Group {
    #[inline(always)]
    fn step(&mut self, simd: impl Isa, source: &RuleSource, sizes: [f64; LANES]) {
        for Path { feed, rng, lanes } in &mut self.paths {
            source.feed(feed, rng, &mut self.machine, lanes.clone());
        }
        RuleSource::set_step(&mut self.machine, sizes);
        self.machine.evaluate_with(InVectors(simd));
        self.machine.commit();
    }
}

struct Advance<'a> {
    source: &'a RuleSource,
    group: &'a mut Group,
    stretch: Stretch<'a>,
}

impl Vectorised<()> for Advance<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Self {
            source,
            group,
            stretch,
        } = self;
        let mut sizes = [0.0; LANES];
        for index in 0..stretch.len {
            if index == 0 || stretch.varies() {
                sizes = group
                    .schedules
                    .map(|schedule| stretch.sizes(index)[schedule]);
            }
            group.step(simd, source, sizes);
            let theta = group.machine.line(Line::THETA, 0).as_flattened();
            for (total, weight) in group.totals.as_flattened_mut().iter_mut().zip(theta) {
                *total += weight;
            }
        }
    }
}

/// Takes steps that are not part of the run.
struct Probe<'a> {
    runs: &'a Runs<'a>,
    group: &'a mut Group,
    steps: u64,
}

impl Vectorised<()> for Probe<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let plan = self.runs.job.plan;
        for _ in 0..self.steps {
            let number = self.group.machine.steps() + 1;
            let sizes = self
                .group
                .schedules
                .map(|schedule| plan.schedules[schedule].step(number));
            self.group.step(simd, self.runs.source, sizes);
        }
    }
}

impl Runs<'_> {
    /// The origin of a lane's errors, which follows a `θ*` that drifts.
    fn origin<'b>(&'b self, group: &'b Group, lane: usize) -> impl Fn(usize) -> f64 + 'b {
        let path = group.paths.iter().find(|path| path.lanes.contains(&lane));
        let drift = path.map_or(&[][..], |path| path.feed.drift());
        move |i| self.job.origin[i] + drift.get(i).unwrap_or(&0.0)
    }

    /// Makes a machine a fixed filter, which has had these weights for as long as it looks back.
    fn hold(&self, machine: &mut Machine<LANES>, weights: &[[f64; LANES]]) {
        for lag in 0..=self.source.program().depth(Line::THETA).unwrap_or(0) {
            machine.line_mut(Line::THETA, lag).copy_from_slice(weights);
        }
        machine.set_steps(self.source.with_full_past(machine.steps()));
    }

    /// The mean score at points that lie evenly on both sides of the last step, so that a steady change
    /// of the error cancels.
    fn smoothed_score(&self, near_end: &Group) -> Vec<OutputError> {
        let plan = self.job.plan;
        let mut group = near_end.clone();
        let reach = plan.steps - group.machine.steps();
        let stride = (2 * reach).div_ceil(SMOOTHING_POINTS);
        let points = 2 * (reach / stride) + 1;
        let mut means: Vec<OutputError> = Vec::new();
        for point in 0..points {
            let steps = if point == 0 { reach % stride } else { stride };
            plan.instructions.run(Probe {
                runs: self,
                group: &mut group,
                steps,
            });
            let scores = self.score(&group, None);
            means.resize(scores.len(), OutputError::default());
            for (mean, score) in means.iter_mut().zip(scores) {
                mean.at_origin += score.at_origin / points as f64;
                mean.excess += score.excess / points as f64;
            }
        }
        means
    }

    /// Evaluates a copy of the group on its next data.
    fn score(&self, group: &Group, fixed_errors: Option<&[f64]>) -> Vec<OutputError> {
        let mut machine = group.machine.clone();
        let mut noise = [0.0; LANES];
        for mut path in group.paths.iter().cloned() {
            self.source.feed(
                &mut path.feed,
                &mut path.rng,
                &mut machine,
                path.lanes.clone(),
            );
            noise[path.lanes].fill(path.feed.independent_noise());
        }
        let squared_errors = |machine: &mut Machine<LANES>| {
            machine.evaluate();
            let [real, imaginary] = machine.error();
            std::array::from_fn::<f64, LANES, _>(|lane| {
                real[lane].powi(2) + imaginary[lane].powi(2)
            })
        };
        let mut fixed = machine.clone();
        let mut origin = vec![[0.0; LANES]; self.job.dimension()];
        for lane in 0..LANES {
            let of_lane = self.origin(group, lane);
            origin
                .iter_mut()
                .enumerate()
                .for_each(|(i, entry)| entry[lane] = of_lane(i));
        }
        self.hold(&mut fixed, &origin);
        let at_origin = squared_errors(&mut fixed);
        if let Some(errors) = fixed_errors {
            for (lane, error) in errors.chunks(origin.len()).enumerate() {
                origin
                    .iter_mut()
                    .zip(error)
                    .for_each(|(entry, error)| entry[lane] += error);
            }
            self.hold(&mut machine, &origin);
        }
        // Noise that is independent of the weights adds as much to both errors, on average.
        let [own, base] = [&mut machine, &mut fixed].map(|machine| {
            let desired = &mut machine.line_mut(Input::Reward, 0)[0];
            desired
                .iter_mut()
                .zip(noise)
                .for_each(|(desired, noise)| *desired -= noise);
            squared_errors(machine)
        });
        let runs = group.paths.last().map_or(0, |path| path.lanes.end);
        let output = |lane: usize| OutputError {
            at_origin: at_origin[lane],
            excess: own[lane] - base[lane],
        };
        (0..runs).map(output).collect()
    }
}

impl Batch for Runs<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let steps = self.job.plan.steps;
        let is_near_end = steps - stretch.done <= (steps / SMOOTHING_SHARE).min(SMOOTHING_REACH);
        // Within the pattern of `every`, the error does not change steadily.
        let is_steady =
            self.source.program().period() <= steps / SMOOTHING_SHARE / SMOOTHING_POINTS + 1;
        if is_near_end
            && stretch.done.is_multiple_of(STRETCH)
            && is_steady
            && self.source.is_filter()
            && self.near_end.is_empty()
        {
            self.near_end = self.groups.clone();
        }
        for group in &mut self.groups {
            let source = self.source;
            self.job.plan.instructions.run(Advance {
                source,
                group,
                stretch,
            });
        }
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let run = replica * self.job.schedules() + schedule;
        let group = &self.groups[run / LANES];
        let lane = run % LANES;
        let origin = self.origin(group, lane);
        let (values, count) = match average_over {
            Some(steps) => (&group.totals[..], steps as f64),
            None => (group.machine.line(Line::THETA, 0), 1.0),
        };
        out.fill(|i| values[i][lane] / count - origin(i));
    }

    fn drift(&self, replica: usize, coordinate: usize) -> f64 {
        let run = replica * self.job.schedules();
        self.origin(&self.groups[run / LANES], run % LANES)(coordinate)
            - self.job.origin[coordinate]
    }

    fn output_errors(&self, fixed: Option<&[f64]>) -> Option<Vec<OutputError>> {
        let has_ended = self.groups[0].machine.steps() == self.job.plan.steps;
        if has_ended && fixed.is_none() && !self.near_end.is_empty() {
            return Some(
                self.near_end
                    .iter()
                    .flat_map(|group| self.smoothed_score(group))
                    .collect(),
            );
        }
        let mut by_group = fixed
            .unwrap_or_default()
            .chunks(LANES * self.job.dimension());
        let scores = self
            .groups
            .iter()
            .flat_map(|group| self.score(group, by_group.next()));
        self.source.is_filter().then(|| scores.collect())
    }

    fn flush_negligible(&mut self) {
        let cells = self.source.program().cells();
        for group in &mut self.groups {
            for cell in cells
                .iter()
                .filter(|cell| matches!(cell.line, Line::Kept(_)))
            {
                let values = group
                    .machine
                    .line_mut(cell.line, cell.lag)
                    .as_flattened_mut();
                values
                    .iter_mut()
                    .filter(|value| value.abs() < NEGLIGIBLE)
                    .for_each(|value| *value = 0.0);
            }
        }
    }
}
