//! Runs that are counted in episodes: what the rest of the simulator calls a step is here a whole episode.
//!
//! Episodes end at a different step on each path, so a batch is one replica, with its schedules in lanes.

use std::ops::Range;

use surestep_kernels::{Batch, Column, Job, StepKernel, Stretch};
use surestep_markov::{Rng, Target, stream};
use surestep_rule::{Line, Machine};
use surestep_sa::rule::{DataPath, RuleSource};
use surestep_sa::source::Path;
use surestep_sa::{Schedule, Source, Update};

const LANES: usize = 8;

/// The mean number of steps in an episode, if the data are a finite chain whose episodes keep ending.
pub fn episode_length(source: &Source) -> Option<f64> {
    let Source::RankOne(data) = source.rule().map_or(source, RuleSource::data) else {
        return None;
    };
    let edges = data.chain().kernel().edges().iter().enumerate();
    let ends = edges.filter(|(_, edge)| matches!(edge.to, Target::Restart(_)));
    let share: f64 = ends.map(|(index, _)| data.chain().edge_share(index)).sum();
    (share > 0.0).then(|| share.recip())
}

/// The nanoseconds of one episode of one replica, under this many schedules.
pub(super) fn nanoseconds(source: &Source, schedules: usize) -> f64 {
    let dimension = source.dimension() as f64;
    let step = match source.rule() {
        Some(rule) => schedules.div_ceil(LANES) as f64 * (30.0 + 3.0 * rule.program().work()),
        None => 20.0 + dimension + schedules as f64 * (8.0 + dimension),
    };
    step * episode_length(source).unwrap_or(f64::INFINITY)
}

pub(super) struct Episodes<'a>(pub(super) &'a Job<'a>);

impl StepKernel for Episodes<'_> {
    fn batch_size(&self) -> usize {
        1
    }

    fn longest_stretch(&self) -> usize {
        2
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let job = self.0;
        let source = job.plan.source;
        // Each group draws the replica's one path anew.
        let group = |schedules| {
            let mut rng = stream(job.plan.seed, replicas.start as u64);
            let learner = match source.rule() {
                Some(rule) => {
                    let mut machine = Machine::new(rule.program());
                    for (entry, &start) in
                        machine.line_mut(Line::THETA, 0).iter_mut().zip(&job.start)
                    {
                        entry.fill(start);
                    }
                    Learner::Rule(rule, rule.start(&mut rng), machine)
                }
                None => Learner::Plain(source.path(&mut rng), vec![job.start.clone(); LANES]),
            };
            Group {
                schedules,
                rng,
                learner,
                steps: 0,
            }
        };
        Box::new(Replica {
            origin: &job.origin,
            groups: job.plan.schedules.chunks(LANES).map(group).collect(),
        })
    }
}

enum Learner<'a> {
    /// With `θ` for each lane.
    Plain(Box<dyn Path>, Vec<Vec<f64>>),
    Rule(&'a RuleSource, DataPath, Machine<LANES>),
}

struct Group<'a> {
    schedules: &'a [Schedule],
    rng: Rng,
    learner: Learner<'a>,
    steps: u64,
}

impl Group<'_> {
    /// Takes a step, and says whether it ended an episode.
    fn step(&mut self) -> bool {
        self.steps += 1;
        let sizes: [f64; LANES] = std::array::from_fn(|lane| {
            self.schedules
                .get(lane)
                .map_or(0.0, |schedule| schedule.step(self.steps))
        });
        match &mut self.learner {
            Learner::Plain(path, thetas) => {
                let update = path.advance(&mut self.rng);
                for (theta, &size) in thetas.iter_mut().zip(&sizes[..self.schedules.len()]) {
                    update.learn(size, theta, &mut []);
                }
                matches!(update, Update::RankOne { observation, .. } if observation.reset)
            }
            Learner::Rule(rule, feed, machine) => {
                rule.feed(feed, &mut self.rng, machine, 0..LANES);
                RuleSource::set_step(machine, sizes);
                machine.evaluate();
                machine.commit();
                feed.has_restarted()
            }
        }
    }
}

struct Replica<'a> {
    origin: &'a [f64],
    groups: Vec<Group<'a>>,
}

impl Batch for Replica<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        for group in &mut self.groups {
            for _ in 0..stretch.len {
                while !group.step() {}
            }
        }
    }

    /// No average is kept, and it reads as NaN.
    fn read(&self, _: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let lane = schedule % LANES;
        match &self.groups[schedule / LANES].learner {
            _ if average_over.is_some() => out.fill(|_| f64::NAN),
            Learner::Plain(_, thetas) => out.fill(|i| thetas[lane][i] - self.origin[i]),
            Learner::Rule(_, _, machine) => {
                out.fill(|i| machine.line(Line::THETA, 0)[i][lane] - self.origin[i])
            }
        }
    }

    /// These runs are too slow for subnormal numbers to matter.
    fn flush_negligible(&mut self) {}
}
