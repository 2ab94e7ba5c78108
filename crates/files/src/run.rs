//! The `[run]` section.

use serde::Deserialize;
use surestep_formats::{
    Array, Count, Domain, Error, Finite, Key, Positive, Unit, Value, Whole, if_given,
};
use surestep_problem::Run;
use surestep_sa::Schedule;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Keys {
    step: Option<Key<Value<Decay>>>,
    steps: Option<Count>,
    #[serde(default)]
    pub theta0: Theta0,
    replicas: Option<Count>,
    seed: Option<Whole>,
}

/// The steps `scale/(n + offset)^power`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Decay {
    scale: Positive,
    offset: Option<Finite>,
    power: Unit,
}

impl Keys {
    pub fn read(&self) -> Result<Run, Error> {
        Ok(Run {
            schedule: if_given(&self.step, schedule)?,
            steps: self.steps.map(|steps| steps.0 as u64),
            replicas: self.replicas.map(|replicas| replicas.0),
            seed: self.seed.map(|seed| seed.0),
        })
    }
}

fn schedule(step: &Key<Value<Decay>>) -> Result<Schedule, Error> {
    let schedule = match &step.value {
        Value::Table(decay) => {
            let offset = decay.offset.map_or(0.0, |offset| offset.0);
            Schedule::polynomial(decay.scale.0, offset, decay.power.0)
        }
        _ => Schedule::constant(step.number(Domain::POSITIVE)?),
    };
    schedule.map_err(|error| step.error(error))
}

/// The key `theta0`, which can be checked only once the dimension is known.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Theta0(Option<Key<Value>>);

impl Theta0 {
    /// One number stands for every coordinate.
    pub fn read(&self, dimension: usize) -> Result<Option<Vec<f64>>, Error> {
        if_given(&self.0, |key| Array::vector_or_number(key, dimension))
    }
}
