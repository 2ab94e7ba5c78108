//! The plain algorithms on every kind of data, and every built-in rule.

use std::sync::Arc;

use anyhow::Result;
use surestep_lms::Normalization;
use surestep_rule::{BuiltIn, Family, Parameter, Rule};
use surestep_sa::{FeatureTable, QuadraticLoss, TraceRule};

use crate::Case;
use crate::data::{
    Policy, Task, chain, crowded, dense, log, ragged, random_vector, recording, signal, stretches,
    tiles, with_filter_rule, with_td_rule,
};

/// Rows enough that sparse features are not written out.
const MANY_ROWS: usize = 30_000;

/// TD(λ) in registers, in memory and on sparse features, with each kind of loss.
pub fn plain_td() -> Result<Vec<Case>> {
    let none = TraceRule::NONE;
    let full = TraceRule::new(0.72, None)?;
    let on_dense = |dimension, policy, trace| chain(dense(20, dimension)?, policy, trace);
    let targets = || (0..20).map(|row| (row, 0.05, row as f64 / 10.0));
    let tabular = FeatureTable::one_hot(50);
    let tabular_loss = QuadraticLoss::least_squares(&tabular, targets(), &random_vector(2, 50))?;
    let tiled = tiles(60, 8, 12)?;
    let tiled_loss =
        QuadraticLoss::over_rows(Arc::new(tiled.clone()), targets(), &random_vector(2, 96))?;
    Ok(vec![
        Case::new("TD on 1 feature", on_dense(1, Policy::On, none)?)?,
        Case::new(
            "TD on 8 features, and a step that overflows",
            on_dense(8, Policy::On, none)?,
        )?
        .with_step(1e200)?,
        Case::new("TD on 67 features", on_dense(67, Policy::Off, none)?)?.rich()?,
        Case::new("TD on 1,100 features", on_dense(1100, Policy::Off, full)?)?
            .rich()?
            .steps(40),
        Case::new(
            "a truncated trace",
            on_dense(5, Policy::Off, TraceRule::new(0.72, Some(4))?)?,
        )?,
        Case::solved("a dense loss", surestep_fixtures::problems::traced(1, 9, 6))?.rich()?,
        Case::solved(
            "a transient direction",
            surestep_fixtures::problems::frozen_td(8, 5, 0.2),
        )?
        .rich()?,
        Case::new("a table", chain(tabular.clone(), Policy::Off, none)?)?
            .loss(tabular_loss)
            .rich()?,
        Case::new("a table with a trace", chain(tabular, Policy::On, full)?)?,
        Case::new("a log of tiles", log(tiled.clone(), none)?)?
            .loss(tiled_loss.clone())
            .rich()?,
        Case::new("a log of 70 tilings", log(tiles(30, 70, 10)?, none)?)?.steps(40),
        Case::new("a log of dense features", log(dense(60, 3)?, full)?)?,
        Case::new(
            "sparse rows with a trace",
            chain(ragged(MANY_ROWS, 90)?, Policy::Off, full)?,
        )?
        .rich()?,
        Case::new("30,000 edges from a state", crowded(30_000)?)?.steps(20_000),
        Case::new("40,000 edges from a state", crowded(40_000)?)?,
        Case::new("episodes", on_dense(4, Policy::Off, full)?)?
            .rich()?
            .episodes(13),
        Case::new("episodes on 40 features", on_dense(40, Policy::On, none)?)?.episodes(9),
        Case::new("episodes of a log of tiles", log(tiled, none)?)?
            .loss(tiled_loss)
            .episodes(9),
    ])
}

/// LMS and NLMS, on recordings and on Gaussian signals. From 32 taps on, the latter are smoothed.
pub fn plain_filters() -> Result<Vec<Case>> {
    let lms = Normalization::None;
    let nlms = Normalization::DefaultEpsilon;
    let small = Some(0.01);
    Ok(vec![
        Case::new("LMS on a recording", recording(5, lms, false)?.0)?
            .output()
            .steps(30_000),
        Case::new("NLMS with 512 taps", recording(512, nlms, false)?.0)?
            .excess_output()
            .rich()?
            .steps(60),
        Case::new("NLMS with 1,024 taps", recording(1024, nlms, false)?.0)?.steps(20),
        Case::new("complex NLMS", recording(7, nlms, true)?.0)?.output(),
        Case::new("a predictor", signal(3, Task::Predict, None)?.0)?
            .output()
            .steps(1500),
        Case::new("an identifier", signal(8, Task::Identify, small)?.0)?
            .output()
            .rich()?,
        Case::new("a late identifier", signal(6, Task::IdentifyLate, None)?.0)?.excess_output(),
        Case::new("a long predictor", signal(35, Task::Predict, small)?.0)?
            .excess_output()
            .steps(400),
        Case::new("a long identifier", signal(48, Task::Identify, small)?.0)?
            .output()
            .rich()?
            .steps(400),
    ])
}

fn built_in(family: Family) -> impl Iterator<Item = Rule> {
    BuiltIn::all()
        .filter(move |rule| rule.family() == family)
        .map(|rule| rule.rule())
}

/// Every built-in rule for TD, with a trace on dense features, and with and without one on sparse ones.
pub fn built_in_td() -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for rule in built_in(Family::Td) {
        let policy = if rule.definition().on_policy {
            Policy::On
        } else {
            Policy::Off
        };
        for (kind, features, lambda) in [
            ("dense features", dense(20, 11)?, 0.6),
            ("tiles", tiles(20, 3, 16)?, 0.0),
            ("sparse rows", ragged(MANY_ROWS, 75)?, 0.6),
        ] {
            let source = with_td_rule(chain(features, policy, TraceRule::NONE)?, &rule, lambda)?;
            cases.push(Case::new(format!("{} on {kind}", rule.name()), source)?.steps(80));
        }
    }
    let data = chain(dense(20, 6)?, Policy::Off, TraceRule::NONE)?;
    let source = with_td_rule(data, &Rule::built_in("tdc")?, 0.5)?;
    cases.push(Case::new("tdc in episodes", source)?.episodes(12));
    Ok(cases)
}

/// Every built-in rule for filters, on real and complex recordings and on Gaussian signals. The runs
/// are long enough for the last output error to be smoothed.
pub fn built_in_filters() -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for mut rule in built_in(Family::Filter) {
        let changes = [
            ("secondary_path", Parameter::List(vec![0.2, 0.9, 0.0, -0.3])),
            ("delay", Parameter::Number(3.0)),
            ("momentum", Parameter::Number(0.5)),
        ];
        for (name, value) in changes {
            if rule.definition().parameters.contains_key(name) {
                rule = rule.with_parameter(name, value)?;
            }
        }
        let case = |kind: &str, data| {
            Case::new(
                format!("{} on {kind}", rule.name()),
                with_filter_rule(data, &rule)?,
            )
        };
        cases.extend([
            case(
                "a recording",
                recording(4, Normalization::DefaultEpsilon, false)?,
            )?
            .output()
            .rich()?
            .steps(1100),
            case(
                "a complex recording",
                recording(5, Normalization::None, true)?,
            )?
            .excess_output(),
            case("two stretches", stretches(3)?)?.output(),
            case("a predictor", signal(2, Task::Predict, None)?)?
                .excess_output()
                .steps(2200),
            case("an identifier", signal(9, Task::Identify, Some(0.1))?)?.output(),
        ]);
    }
    let path: Vec<f64> = random_vector(13, 200).iter().map(|tap| 0.1 * tap).collect();
    let rule = Rule::built_in("filtered-x")?.with_parameter("secondary_path", path)?;
    let source = with_filter_rule(signal(40, Task::Identify, Some(0.1))?, &rule)?;
    cases.push(
        Case::new("filtered-x with a long path", source)?
            .output()
            .steps(230),
    );
    Ok(cases)
}
