//! What the kernels read of a problem, laid out as the types in the folder `cuda` declare it.

mod chain;
mod features;
mod forms;
mod store;

use std::sync::Arc;

use bytemuck_derive::{Pod, Zeroable};
use surestep_rule::Operation;
use surestep_sa::{Schedule, ScheduleShape};
use surestep_sim::{Loss, Quantity};

pub(crate) use self::store::Tables;
use crate::arguments::NOWHERE;
use crate::layout::Layout;
use crate::subject::Data;
use crate::{Arguments, Device, Error};

/// The rings of one replica's signals: the input twice, the desired output, the factor of NLMS, the
/// noise and the innovation.
pub(crate) const RINGS: usize = 6;

impl<D: Device> Tables<D> {
    /// The data, which serve every simulation of one source with one layout.
    pub(crate) fn of_data(device: &Arc<D>, layout: &Layout<'_>) -> Result<Self, Error> {
        let mut tables = Self::new(device, Arguments::default());
        match layout.subject.data {
            Data::Chain(data) => {
                tables.add_features(data.features(), layout)?;
                tables.add_chain(data, &layout.subject)?;
            }
            Data::Signal(signal, input) => {
                let desired = signal.desired();
                tables.arguments = Arguments {
                    coefficients: tables.put(input.coefficients())?,
                    order: input.coefficients().len() as u64,
                    input_variance: input.variance(),
                    response: tables.put(&desired.response)?,
                    response_length: desired.response.len() as u64,
                    desired_delay: desired.delay as u64,
                    noise_variance: desired.noise_variance,
                    window_delay: signal.window_delay() as u64,
                    memory: signal.memory() as u64,
                    epsilon: signal.epsilon().unwrap_or(0.0),
                    ..tables.arguments
                };
            }
        }
        Ok(tables)
    }

    /// Adds what is the same for every launch of a simulation, but for its [forms](Self::add_forms).
    pub(crate) fn add_simulation(&mut self, layout: &Layout<'_>) -> Result<(), Error> {
        let subject = &layout.subject;
        let simulation = subject.simulation;
        let job = simulation.job();
        let mut lists = Vec::new();
        for node in &subject.form().nodes {
            if let Operation::Scaled(list, _) = &node.operation {
                lists.extend(padded(list, layout));
            }
        }
        let mut listed = Vec::new();
        let steps = |schedule| Steps::of(schedule, &mut listed);
        let schedules: Vec<_> = job.plan.schedules.iter().map(steps).collect();
        let peak_offset = simulation.offset(Quantity::PeakError);
        self.arguments = Arguments {
            start: self.put(&job.start)?,
            origin: self.put(&padded(&job.origin, layout))?,
            lists: self.put(&lists)?,
            schedules: self.put(&schedules)?,
            listed: self.put(&listed)?,
            seed: job.plan.seed,
            steps: job.plan.steps,
            average_from: job.plan.average_from,
            schedule_count: schedules.len() as u64,
            record_length: simulation.record_len() as u64,
            peak_interval: simulation.peak_interval().unwrap_or(0),
            peak_offset: peak_offset.map_or(NOWHERE, |at| at as u64),
            ..self.arguments
        };
        match simulation.loss() {
            Some(Loss::Quadratic(loss)) => {
                self.arguments.slope = self.put(&padded(loss.slope(), layout))?;
                self.arguments.floor = loss.floor();
            }
            Some(Loss::ExcessOutput(floor)) => {
                self.arguments.is_excess = 1;
                self.arguments.floor = floor;
            }
            Some(Loss::Output) => self.arguments.origin_keeps_noise = subject.rule.is_some().into(),
            None => {}
        }
        Ok(())
    }
}

/// Where the list of this node begins among the lists.
pub(crate) fn list_offset(layout: &Layout<'_>, node: usize) -> usize {
    let earlier = layout.subject.form().nodes[..node].iter();
    let lists = earlier.filter(|node| matches!(node.operation, Operation::Scaled(..)));
    lists.count() * layout.padded()
}

fn padded(vector: &[f64], layout: &Layout<'_>) -> Vec<f64> {
    let mut padded = vector.to_vec();
    padded.resize(layout.padded(), 0.0);
    padded
}

/// The kernels' `Schedule`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Steps {
    scale: f64,
    offset: f64,
    power: f64,
    first: u64,
    count: u64,
}

impl Steps {
    fn of(schedule: &Schedule, listed: &mut Vec<f64>) -> Self {
        let mut steps = Self::default();
        match *schedule.shape() {
            ScheduleShape::Constant(step) => steps.scale = step,
            ScheduleShape::Polynomial {
                scale,
                offset,
                power,
            } => {
                steps.scale = scale;
                steps.offset = offset;
                steps.power = power;
            }
            ScheduleShape::Listed(ref list) => {
                steps.first = listed.len() as u64;
                steps.count = list.len() as u64;
                listed.extend_from_slice(list);
            }
        }
        steps
    }
}
