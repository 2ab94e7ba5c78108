//! The `[run]` section.

use surestep_problem::Run;
use surestep_sa::Schedule;

use super::Error;
use super::array::Array;
use super::document::{Domain, Section, Value};

pub(super) const KEYS: &[&str] = &["step", "steps", "theta0", "replicas", "seed"];

pub(super) fn read(section: &Section<'_>) -> Result<Run, Error> {
    Ok(Run {
        schedule: section.optional("step", schedule)?,
        steps: section.optional("steps", |value| Ok(value.count()? as u64))?,
        replicas: section.optional("replicas", Value::count)?,
        seed: section.optional("seed", Value::whole)?,
    })
}

fn schedule(value: Value<'_>) -> Result<Schedule, Error> {
    let schedule = match value.as_section() {
        None => Schedule::constant(value.number(Domain::POSITIVE)?),
        Some(table) => {
            table.allow(&["scale", "offset", "power"], &[])?;
            Schedule::polynomial(
                table.require("scale")?.number(Domain::POSITIVE)?,
                table
                    .optional("offset", |offset| offset.number(Domain::FINITE))?
                    .unwrap_or(0.0),
                table.require("power")?.number(Domain::UNIT)?,
            )
        }
    };
    schedule.map_err(|error| value.error(error))
}

/// The key `theta0`, which can be checked only once the dimension is known.
#[derive(Clone, Copy)]
pub(super) struct Theta0<'a>(pub Option<Value<'a>>);

impl Theta0<'_> {
    /// One number stands for every coordinate.
    pub fn read(self, dimension: usize) -> Result<Option<Vec<f64>>, Error> {
        let read = |value: Value<'_>| match value.as_number() {
            Some(_) => Ok(vec![value.number(Domain::FINITE)?; dimension]),
            None => Array::vector(value, Some(dimension)),
        };
        self.0.map(read).transpose()
    }
}
