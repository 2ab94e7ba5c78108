//! Sweeps the step of a filter of one's own, LMS with a leak and momentum, on a GPU if there is one.

use std::error::Error;

use surestep_gpu::Gpu;
use surestep_rule::{Definition, Rule, Setting};
use surestep_sa::Schedule;
use surestep_sa::rule::RuleSource;
use surestep_sa::source::{Autoregression, SignalModel};
use surestep_sim::{Backend, Processor, Simulation};

const RULE: &str = "
    velocity = 0.5*velocity + (desired - dot(x, theta))*x
    theta += alpha*(velocity - 0.001*theta)
";

fn main() -> Result<(), Box<dyn Error>> {
    let response = [1.0, -0.5, 0.25, 0.0];
    let input = Autoregression::new(vec![0.5], 0.75)?;
    let signal = SignalModel::identifier(input, response.to_vec()).noise_variance(0.1);
    let rule = Rule::new(Definition::new(RULE).vector("velocity"))?;
    let source = RuleSource::apply(&signal.build(4)?.into(), &rule, Setting::filter(4))?;

    let gpu = Gpu::open().inspect_err(|error| println!("The processor runs it, since {error}."));
    let backend: &dyn Backend = match &gpu {
        Ok(gpu) => gpu,
        Err(_) => &Processor,
    };
    let steps = [0.001, 0.003, 0.01, 0.03];
    let schedules = steps.into_iter().map(Schedule::constant);
    let simulation = Simulation::from_source(&source, schedules.collect::<Result<_, _>>()?, 1000);
    let samples = simulation.origin(&response).run_on(backend, &|_| {})?;
    for (step, summary) in steps.iter().zip(samples.summaries()) {
        println!("step {step}: mean squared error {:.5}", summary.error.mean);
    }
    Ok(())
}
