//! What stays on the processor, and what never reaches a compiler.

use surestep_gpu::{Gpu, NotCovered};
use surestep_gpu_check::Case;
use surestep_gpu_check::data::{
    Policy, Task, chain, dense, signal, with_filter_rule, with_td_rule,
};
use surestep_rule::{Definition, Parameter, Rule};
use surestep_sa::TraceRule;
use surestep_sa::source::{Autoregression, Channel, SignalModel};

use crate::device::Host;

#[test]
fn what_is_not_covered_runs_on_the_processor() -> anyhow::Result<()> {
    let equaliser = SignalModel::equaliser(Channel::new(vec![-1.0, 1.0], vec![1.0, 0.3])?);
    let drifting = SignalModel::identifier(Autoregression::new(Vec::new(), 1.0)?, vec![1.0])
        .drift_variance(1e-4);
    let long = Rule::built_in("filtered-x")?.with_parameter("secondary_path", vec![0.001; 600])?;
    let td = chain(dense(20, 3)?, Policy::On, TraceRule::NONE)?;
    let gpu = Gpu::on(Host::new());
    for (case, reason) in [
        (
            Case::solved("matrices", surestep_fixtures::random_dense(0, 3, 2))?,
            "are matrices",
        ),
        (Case::new("symbols", equaliser.build(3)?)?, "a channel"),
        (Case::new("drift", drifting.build(1)?)?, "drifts"),
        (
            Case::new(
                "long",
                with_filter_rule(signal(2, Task::Predict, None)?, &long)?,
            )?,
            "terms",
        ),
        (Case::new("output", td)?.output(), "output error"),
    ] {
        let simulation = case.simulation().replicas(0..2);
        let obstacle = simulation.obstacle_on(&gpu)?.expect(&case.name);
        assert!(
            obstacle.is::<NotCovered>() && obstacle.to_string().contains(reason),
            "{obstacle}"
        );
        assert_eq!(simulation.run_on(&gpu, &|_| {})?, simulation.run()?);
    }
    assert!(gpu.device().sources.lock().unwrap().is_empty());
    Ok(())
}

#[test]
fn the_words_of_a_rule_do_not_enter_its_kernel() -> anyhow::Result<()> {
    let kernel = |[vector, number, parameter, local]: [&str; 4]| {
        let text = format!(
            "{local} = reward - dot(x, theta) # {local} */ \"\n{number} = {parameter}*{number} + {local}\n\
             {vector} = 0.5*{vector} + {number}*x\ntheta += alpha*{vector}"
        );
        let mut definition = Definition::new(text).vector(vector).number(number);
        definition
            .parameters
            .insert(parameter.to_owned(), Parameter::Number(0.25));
        let rule = Rule::new(definition)?.called(local);
        let source = with_td_rule(
            chain(dense(20, 3)?, Policy::On, TraceRule::NONE)?,
            &rule,
            0.0,
        )?;
        crate::nvrtc::source_of(&Case::new("named", source)?)
    };
    assert_eq!(
        kernel(["v", "n", "p", "e"])?,
        kernel(["asm", "threadIdx", "THREADS", "__trap"])?
    );
    Ok(())
}
