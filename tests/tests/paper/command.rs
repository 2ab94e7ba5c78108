//! The `bounds` part of the command's answer.

use surestep::problem::Problem;
use surestep_analysis::{Analysis, BoundsOptions, Effort, Reading, Request};
use surestep_answer::Bounds;

fn of_example(name: &str, options: BoundsOptions) -> Bounds {
    let problem = Problem::example(name).unwrap();
    let request = Request {
        effort: Effort::Quick,
        ..Request::default()
    };
    Analysis::new(&problem, request)
        .bounds(options)
        .unwrap()
        .bounds
        .unwrap()
}

#[test]
fn every_example_has_a_readable_and_storable_answer() {
    for example in surestep_files::examples::all() {
        // The constants need full matrices, which take too long here for thousands of tiles.
        if surestep_files::Problem::example(example.name)
            .unwrap()
            .dimension()
            > 1000
        {
            continue;
        }
        let bounds = of_example(example.name, BoundsOptions::default());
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
    let sharp = BoundsOptions {
        optimise: false,
        ..BoundsOptions::default()
    };
    let printed = BoundsOptions {
        reading: Reading::Printed,
        moment: 4.0,
        ..sharp
    };
    let answers = [
        of_example("frozen-lake", sharp),
        of_example("frozen-lake", printed),
        of_example("baird", BoundsOptions::default()),
    ];
    assert_eq!(
        answers.each_ref().map(|bounds| bounds.proved),
        [true, false, false]
    );
    insta::assert_snapshot!(answers.map(|bounds| bounds.verdict).join("\n\n"));
}
