//! However the work is cut up, the numbers stay the same.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use surestep_gpu::Gpu;
use surestep_gpu_check::data::{
    Policy, Task, chain, crowded, dense, signal, tiles, with_filter_rule,
};
use surestep_gpu_check::{Case, disagreement, largest_difference};
use surestep_rule::{Definition, Rule};
use surestep_sa::source::{Autoregression, SignalModel};
use surestep_sa::{Error, TraceRule};
use surestep_sim::{Samples, Simulation};

use crate::device::Host;

const STEPS: u64 = 300;

fn cases() -> anyhow::Result<[Case; 4]> {
    let trace = TraceRule::new(0.5, None)?;
    let late = Definition::new("theta += alpha*past((1 + alpha)*(desired - dot(x, theta))*x, 5)");
    let late = with_filter_rule(signal(2, Task::Predict, None)?, &Rule::new(late)?)?;
    let cases = [
        Case::new("dense", chain(dense(20, 4)?, Policy::Off, trace)?)?,
        Case::new(
            "sparse",
            chain(tiles(20, 2, 40)?, Policy::On, TraceRule::NONE)?,
        )?,
        Case::new("smoothed", signal(32, Task::Identify, Some(0.1))?.0)?.output(),
        Case::new("late", late)?.output(),
    ];
    Ok(cases.map(|case| case.rich().unwrap().steps(STEPS)))
}

fn run(simulation: &Simulation<'_>, gpu: &Gpu<Host>) -> Samples {
    simulation.run_on(gpu, &|_| {}).unwrap()
}

fn launches(gpu: &Gpu<Host>) -> usize {
    gpu.device().launches.load(Ordering::Relaxed)
}

#[test]
#[ignore = "needs a C++ compiler"]
fn short_launches_change_no_bit_and_report_progress() {
    for case in cases().unwrap() {
        let simulation = case.simulation().replicas(0..5);
        let whole = Gpu::on(Host::new());
        let cut = Gpu::on(Host::new()).work_per_launch(2e7);
        let reports = Mutex::new(Vec::new());
        let found = simulation.run_on(&cut, &|steps| reports.lock().unwrap().push(steps));
        assert_eq!(found.unwrap(), run(&simulation, &whole), "{}", case.name);
        assert!(launches(&cut) > launches(&whole) + 20, "{}", case.name);
        let reports = reports.into_inner().unwrap();
        assert!(reports.len() > 10);
        assert_eq!(reports.iter().sum::<u64>(), 5 * STEPS);
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_long_response_shortens_the_launches() -> anyhow::Result<()> {
    let gpu = Gpu::on(Host::new()).work_per_launch(1e9);
    let mut counts = Vec::new();
    for length in [4, 4000] {
        let model =
            SignalModel::identifier(Autoregression::new(Vec::new(), 1.0)?, vec![0.01; length]);
        disagreement(&gpu, &Case::new("response", model.build(4)?)?, 0..2)?;
        counts.push(gpu.device().launches.swap(0, Ordering::Relaxed));
    }
    assert!(counts[1] > counts[0] + 10, "{counts:?}");
    Ok(())
}

#[test]
fn a_replica_is_compared_with_its_own_place_among_more() -> anyhow::Result<()> {
    let [case, ..] = cases()?;
    let shard = |replicas| case.simulation().replicas(replicas);
    let all = shard(2..9).run()?;
    largest_difference(&all, &shard(8..9).run()?)?;
    assert!(largest_difference(&all, &shard(8..9).seed(12).run()?).is_err());
    assert!(largest_difference(&all, &shard(8..10).run()?).is_err());
    Ok(())
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_small_memory_takes_more_batches_and_changes_no_bit() {
    for (case, bytes) in cases()
        .unwrap()
        .iter()
        .zip([35_000, 170_000, 300_000, 900_000])
    {
        let simulation = case.simulation().replicas(3..43);
        let whole = Gpu::on(Host::new());
        let small = Gpu::on(Host::with_memory(bytes));
        assert_eq!(
            run(&simulation, &small),
            run(&simulation, &whole),
            "{}",
            case.name
        );
        assert!(launches(&small) >= 2 * launches(&whole), "{}", case.name);
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_replica_that_does_not_fit_is_an_error() {
    let [_, sparse, ..] = cases().unwrap();
    let outcome = sparse
        .simulation()
        .run_on(&Gpu::on(Host::with_memory(20_000)), &|_| {});
    let Err(Error::Backend(error)) = outcome else {
        panic!("{outcome:?}");
    };
    assert!(matches!(
        error.downcast_ref(),
        Some(surestep_gpu::Error::OutOfMemory { .. })
    ));
}

#[test]
#[ignore = "needs a C++ compiler"]
fn shards_of_both_back_ends_merge_and_share_one_compilation() {
    let [case, ..] = cases().unwrap();
    let shard = |replicas| case.simulation().replicas(replicas);
    let gpu = Gpu::on(Host::new());
    let parts = vec![
        run(&shard(0..3), &gpu),
        shard(3..7).run().unwrap(),
        run(&shard(7..20), &gpu),
    ];
    largest_difference(
        &Samples::merge(parts).unwrap(),
        &shard(0..20).run().unwrap(),
    )
    .unwrap();
    assert_eq!(gpu.device().sources.lock().unwrap().len(), 1);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_cancelled_simulation_stops_at_its_next_launch() {
    let [case, ..] = cases().unwrap();
    let case = case.steps(1 << 40);
    let done = AtomicU64::new(0);
    let cancelled = || done.load(Ordering::Relaxed) >= 100;
    let simulation = case.simulation().replicas(0..1).cancel_when(&cancelled);
    let gpu = Gpu::on(Host::new()).work_per_launch(1e8);
    let outcome = simulation.run_on(&gpu, &|steps| _ = done.fetch_add(steps, Ordering::Relaxed));
    assert!(matches!(outcome, Err(Error::Cancelled)));
    assert!(done.into_inner() < 200);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn data_stay_on_the_device_until_others_take_their_place() -> anyhow::Result<()> {
    let [first, second] = [3000, 3001].map(|edges| Case::new("crowded", crowded(edges)?));
    let [first, second] = [first?, second?];
    let gpu = Gpu::on(Host::new());
    let mut allocated = Vec::new();
    for case in [&first, &first, &second, &first] {
        disagreement(&gpu, case, 0..2)?;
        allocated.push(gpu.device().allocated.swap(0, Ordering::Relaxed) > 100_000);
    }
    assert_eq!(allocated, [true, false, true, true]);
    Ok(())
}
