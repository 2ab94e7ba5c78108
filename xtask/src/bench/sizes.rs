//! The simulator alone, on the [variants](super::variants) of each workload.

use std::fmt::Write;

use anyhow::Result;
use surestep_sim::Simulation;

use super::variants::{Variant, variants};
use super::{Arguments, per_update, pool};

/// About the seconds that one timing takes.
const SECONDS: f64 = 0.05;

pub fn run(arguments: &Arguments) -> Result<String> {
    let mut table = String::new();
    let all = variants();
    for family in all.chunk_by(|a, b| a.family == b.family) {
        let name = family[0].family;
        if !arguments.wants(&format!("sizes/{name}")) {
            continue;
        }
        if table.is_empty() {
            let instructions = arguments.instructions();
            writeln!(
                table,
                "| like | as it is, {instructions} | with a change |\n|---|--:|---|"
            )?;
        }
        eprintln!("timing the variants of {name}");
        let times = time(arguments, family)?;
        let changes = family.iter().zip(&times).skip(1);
        let changes: Vec<String> = changes
            .map(|(variant, time)| format!("{}: **{time:.2}**", variant.change))
            .collect();
        writeln!(
            table,
            "| {name} | **{:.2}** | {} |",
            times[0],
            changes.join("; ")
        )?;
    }
    Ok(table)
}

/// The best nanoseconds an update of each variant. They take turns, so that all see the same machine.
fn time(arguments: &Arguments, family: &[Variant]) -> Result<Vec<f64>> {
    let problems = family
        .iter()
        .map(|variant| variant.lsa(arguments.seed))
        .collect::<Result<Vec<_>>>()?;
    let single = pool(1)?;
    let mut best = vec![f64::INFINITY; family.len()];
    for _ in 0..arguments.repeats {
        for ((variant, lsa), best) in family.iter().zip(&problems).zip(&mut best) {
            let schedules = variant.schedules(lsa.dimension())?;
            let steps = variant.steps;
            let per_replica = steps as f64 * schedules.len() as f64;
            let plan =
                Simulation::new(lsa, schedules, steps).instruction_set(arguments.instructions());
            let enough = ((SECONDS / plan.seconds_per_replica()) as usize + 1).next_multiple_of(32);
            let replicas = variant.replicas.unwrap_or(enough);
            let plan = plan.replicas(0..replicas);
            let (time, samples) = per_update(per_replica * replicas as f64, || {
                single.install(|| plan.run())
            });
            samples?;
            *best = best.min(time);
        }
    }
    Ok(best)
}
