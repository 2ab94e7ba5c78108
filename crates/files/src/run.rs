//! The `[run]` section.

use serde::Deserialize;
use surestep_problem::Run;
use surestep_sa::Schedule;

use surestep_formats::array::Array;
use surestep_formats::domain::Domain;
use surestep_formats::error::Error;
use surestep_formats::keys::{Count, Document, Finite, Key, Positive, Unit, Value, Whole};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Keys {
    step: Option<Key<Value<Decay>>>,
    steps: Option<Count>,
    theta0: Option<Key<Value>>,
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
    pub fn read(&self, document: &Document) -> Result<Run, Error> {
        Ok(Run {
            schedule: self
                .step
                .as_ref()
                .map(|step| schedule(document, step))
                .transpose()?,
            steps: self.steps.map(|steps| steps.0 as u64),
            replicas: self.replicas.map(|replicas| replicas.0),
            seed: self.seed.map(|seed| seed.0),
        })
    }

    pub fn theta0<'a>(&'a self, document: &'a Document) -> Theta0<'a> {
        let key = self.theta0.as_ref();
        Theta0 { document, key }
    }
}

fn schedule(document: &Document, step: &Key<Value<Decay>>) -> Result<Schedule, Error> {
    let schedule = match &step.value {
        Value::Table(decay) => {
            let offset = decay.offset.map_or(0.0, |offset| offset.0);
            Schedule::polynomial(decay.scale.0, offset, decay.power.0)
        }
        _ => Schedule::constant(document.number(step, Domain::POSITIVE)?),
    };
    schedule.map_err(|error| document.place(step).error(error))
}

/// The key `theta0`, which can be checked only once the dimension is known.
#[derive(Clone, Copy)]
pub(crate) struct Theta0<'a> {
    document: &'a Document,
    key: Option<&'a Key<Value>>,
}

impl Theta0<'_> {
    /// One number stands for every coordinate.
    pub fn read(self, dimension: usize) -> Result<Option<Vec<f64>>, Error> {
        let read = |key| Array::vector_or_number(self.document, key, dimension);
        self.key.map(read).transpose()
    }
}
