//! What the kernels read of a problem, laid out as the types in the folder `cuda` declare it.

mod chain;
mod features;
mod forms;
mod store;

use surestep_rule::{NormalForm, Operation};
use surestep_sa::{Schedule, ScheduleShape};
use surestep_sim::{Loss, Quantity};

pub(crate) use self::chain::WIDEST_ROW;
pub(crate) use self::store::Store;
use crate::arguments::NOWHERE;
use crate::layout::Layout;
use crate::plain_data::plain_data;
use crate::subject::{Data, Subject};
use crate::{Arguments, Device, Error};

/// The rings of one replica's signals: the input twice, the desired output, the factor of NLMS, the
/// noise and the innovation.
pub(crate) const RINGS: usize = 6;

/// The data on a device, which serve every simulation of one source with one layout.
pub(crate) struct DataTables<D: Device> {
    arguments: Arguments,
    _buffers: Vec<D::Buffer>,
}

impl<D: Device> DataTables<D> {
    pub(crate) fn upload(
        device: &D,
        subject: &Subject<'_>,
        layout: &Layout,
    ) -> Result<Self, Error> {
        let mut store = Store::new(device);
        let mut arguments = Arguments::default();
        match subject.data {
            Data::Chain(data) => {
                features::upload(data.features(), layout, &mut store, &mut arguments)?;
                chain::upload(subject, data, &mut store, &mut arguments)?;
            }
            Data::Signal(signal, input) => {
                let desired = signal.desired();
                arguments.coefficients = store.put(input.coefficients())?;
                arguments.order = input.coefficients().len() as u64;
                arguments.input_variance = input.variance();
                arguments.response = store.put(&desired.response)?;
                arguments.response_length = desired.response.len() as u64;
                arguments.desired_delay = desired.delay as u64;
                arguments.noise_variance = desired.noise_variance;
                arguments.window_delay = signal.window_delay() as u64;
                arguments.memory = signal.memory() as u64;
                arguments.epsilon = signal.epsilon().unwrap_or(0.0);
            }
        }
        Ok(Self {
            arguments,
            _buffers: store.into_buffers(),
        })
    }
}

/// One simulation on a device, beside its data.
pub(crate) struct Tables<'a, D: Device> {
    /// Those that are the same for every launch.
    pub(crate) arguments: Arguments,
    /// Roughly the multiplications that take as long as to measure one run.
    pub(crate) measure_work: f64,
    _store: Store<'a, D>,
}

impl<'a, D: Device> Tables<'a, D> {
    pub(crate) fn upload(
        device: &'a D,
        data: &'a DataTables<D>,
        subject: &Subject<'_>,
        layout: &Layout,
    ) -> Result<Self, Error> {
        let simulation = subject.simulation;
        let job = simulation.job();
        let mut store = Store::new(device);
        let mut lists = Vec::new();
        for node in &subject.form.nodes {
            if let Operation::Scaled(list, _) = &node.operation {
                lists.extend(padded(list, layout));
            }
        }
        let mut listed = Vec::new();
        let schedules = job.plan.schedules.iter();
        let schedules: Vec<_> = schedules
            .map(|schedule| Steps::of(schedule, &mut listed))
            .collect();
        let mut arguments = Arguments {
            start: store.put(&job.start)?,
            origin: store.put(&padded(&job.origin, layout))?,
            lists: store.put(&lists)?,
            schedules: store.put(&schedules)?,
            listed: store.put(&listed)?,
            seed: job.plan.seed,
            steps: job.plan.steps,
            average_from: job.plan.average_from,
            schedule_count: schedules.len() as u64,
            record_length: simulation.record_len() as u64,
            peak_interval: simulation.peak_interval().unwrap_or(0),
            peak_offset: simulation
                .offset(Quantity::PeakError)
                .map_or(NOWHERE, |at| at as u64),
            ..data.arguments
        };
        match simulation.loss() {
            Some(Loss::Quadratic(loss)) => {
                arguments.slope = store.put(&padded(loss.slope(), layout))?;
                arguments.floor = loss.floor();
            }
            Some(Loss::ExcessOutput(floor)) => {
                arguments.is_excess = 1;
                arguments.floor = floor;
            }
            Some(Loss::Output) => arguments.origin_keeps_noise = subject.rule.is_some().into(),
            None => {}
        }
        let terms = forms::upload(simulation, &mut store, &mut arguments)?;
        Ok(Self {
            arguments,
            measure_work: 8.0 * (terms + 2 * layout.padded()) as f64,
            _store: store,
        })
    }
}

/// Where the list of this node begins among the lists.
pub(crate) fn list_offset(form: &NormalForm, layout: &Layout, node: usize) -> usize {
    let earlier = form.nodes[..node].iter();
    earlier
        .filter(|node| matches!(node.operation, Operation::Scaled(..)))
        .count()
        * layout.padded()
}

fn padded(vector: &[f64], layout: &Layout) -> Vec<f64> {
    let mut padded = vector.to_vec();
    padded.resize(layout.padded(), 0.0);
    padded
}

plain_data! {
    /// The kernels' `Schedule`.
    struct Steps {
        scale: f64,
        offset: f64,
        power: f64,
        first: u64,
        count: u64,
    }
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
