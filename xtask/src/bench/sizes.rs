//! The simulator alone, on the [variants](super::variants) of each workload.

use anyhow::Result;
use surestep_markov::stream;
use surestep_sim::Simulation;

use super::variants::{FAMILIES, Variant};
use super::{Arguments, per_update};
use crate::table::Table;

/// About the seconds that one timing takes.
const SECONDS: f64 = 0.05;

pub fn run(arguments: &Arguments) -> Result<Table> {
    let instructions = arguments.instructions();
    let mut table = Table::new(&format!("like | >as it is, {instructions} | with a change"));
    for (name, family) in FAMILIES {
        if !arguments.begins(&format!("sizes/{name}")) {
            continue;
        }
        let family = family();
        let times = time(arguments, &family)?;
        let changes = family.iter().zip(&times).skip(1);
        let changes = changes.map(|(variant, time)| format!("{}: **{time:.2}**", variant.change));
        let changes = Vec::from_iter(changes).join("; ");
        table.push(format!("{name} | **{:.2}** | {changes}", times[0]));
    }
    Ok(table)
}

/// The best nanoseconds an update of each variant. They take turns, so that all see the same machine.
fn time(arguments: &Arguments, family: &[Variant]) -> Result<Vec<f64>> {
    let source = |variant: &Variant| (variant.source)(&mut stream(arguments.seed, 0));
    let sources = family.iter().map(source).collect::<Result<Vec<_>>>()?;
    let mut best = vec![f64::INFINITY; family.len()];
    for _ in 0..arguments.repeats {
        for ((variant, source), best) in family.iter().zip(&sources).zip(&mut best) {
            // Errors are measured from zero, as the time does not depend on `θ*`.
            let schedules = variant.schedules(source.dimension())?;
            let plan = Simulation::from_source(source, schedules, variant.steps)
                .instruction_set(arguments.instructions());
            let enough = ((SECONDS / plan.seconds_per_replica()) as usize + 1).next_multiple_of(32);
            let plan = plan.replicas(0..variant.replicas.unwrap_or(enough));
            *best = best.min(per_update(&plan, variant.steps)?.0);
        }
    }
    Ok(best)
}
