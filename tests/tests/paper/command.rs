//! The `bounds` part of the command's answer.

use surestep::problem::Problem;
use surestep_analysis::bounds::{Options, compute};
use surestep_answer::Bounds;

fn of_example(name: &str, options: &Options<'_>) -> Bounds {
    compute(Problem::example(name).unwrap().lsa().unwrap(), options).unwrap()
}

#[test]
fn every_example_has_a_readable_and_storable_answer() {
    for example in surestep_files::examples::all() {
        let bounds = of_example(example.name, &Options::default());
        let text = bounds.to_string();
        assert_eq!(bounds.assumptions.len(), 8);
        for row in &bounds.constants {
            let zero = row.value == "0" && ["s", "r_A"].contains(&&*row.name);
            assert!(
                zero || row.ln.or(row.ln_ln).is_some(),
                "{}: {row:?}",
                example.name
            );
        }
        let width = |line: &str| {
            line.chars()
                .filter(|c| !('\u{300}'..'\u{370}').contains(c))
                .count()
        };
        assert!(text.lines().all(|line| width(line) <= 100), "{text}");
        let stored: Bounds =
            serde_json::from_str(&serde_json::to_string(&bounds).unwrap()).unwrap();
        assert_eq!(stored.to_string(), text);
    }
}

#[test]
fn the_verdict_sets_the_limit_beside_the_true_one() {
    let sharp = Options {
        optimise: false,
        critical_step: Some(1.2399),
        critical_method: "proved",
        certificate: Some((1.2299, 0.001999, 5001.0)),
        ..Options::default()
    };
    let printed = Options {
        printed: true,
        moment: 4.0,
        certificate: None,
        ..sharp.clone()
    };
    let unstable = Options {
        critical_step: Some(0.0),
        ..Options::default()
    };
    let answers = [
        of_example("frozen-lake", &sharp),
        of_example("frozen-lake", &printed),
        of_example("baird", &unstable),
    ];
    assert_eq!(
        answers.each_ref().map(|bounds| bounds.proved),
        [true, false, false]
    );
    insta::assert_snapshot!(answers.map(|bounds| bounds.verdict).join("\n\n"));
}
