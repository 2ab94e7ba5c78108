//! Snapshots of every constant, in both readings, at p = 2, 4 and 8.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use surestep::problem::Problem;
use surestep_bounds::{Analysis, Options, Reading, Value};
use surestep_linalg::from_rows;
use surestep_markov::{DriftFamily, GaussianAutoregression, Kernel, SublinearWalk, stream};
use surestep_sa::regularity::{Envelope, Growth, Regularity};
use surestep_sa::{Lsa, Source, Span};

const MOMENTS: [f64; 3] = [2.0, 4.0, 8.0];

/// Three digits, after a nudge that keeps a number such as 0.3125 off the boundary of rounding.
fn rounded(value: Option<Value>) -> String {
    match value {
        Some(Value::Number(number)) => format!("{:.2}", number * (1.0 + 1e-9)),
        Some(other) => format!("{other:.2}"),
        None => "-".into(),
    }
}

fn tables(lsa: &Lsa) -> String {
    let mut text = String::new();
    for reading in [Reading::Corrected, Reading::Printed] {
        let analyse = |optimise| {
            MOMENTS.map(|moment| {
                Analysis::new(
                    lsa,
                    &Options {
                        moment,
                        reading,
                        optimise,
                        schedule: None,
                    },
                )
                .unwrap()
            })
        };
        let plain = analyse(false);
        let best = analyse(true);
        writeln!(text, "{reading:?}").unwrap();
        for assumption in &plain[0].assumptions {
            writeln!(
                text,
                "{:4} {:11} {}",
                assumption.name,
                format!("{:?}", assumption.holds),
                assumption.detail
            )
            .unwrap();
        }
        let mut line = |name: &str, [a, b, c]: [String; 3]| {
            writeln!(text, "{name:16} {a:>18} {b:>18} {c:>18}").unwrap()
        };
        line("", MOMENTS.map(|p| format!("p = {p}")));
        let columns = plain.each_ref().map(Analysis::table);
        for row in columns[0].rows() {
            line(
                &row.name,
                columns
                    .each_ref()
                    .map(|table| rounded(table.get(&row.name))),
            );
        }
        line(
            "best alpha_inf",
            best.each_ref()
                .map(|analysis| rounded(analysis.table().get("alpha_inf"))),
        );
        for (plain, best) in plain.iter().zip(&best) {
            let limit = |analysis: &Analysis| {
                analysis
                    .stability
                    .as_ref()
                    .map(|stability| stability.step_limit())
            };
            assert!(reading == Reading::Printed || limit(best) >= limit(plain));
            assert_eq!(best.is_proved(), reading == Reading::Corrected);
        }
        text.push('\n');
    }
    text
}

fn reference(name: &str) -> Lsa {
    Problem::load(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("data/reference")
            .join(name),
    )
    .unwrap()
    .lsa()
    .unwrap()
    .clone()
}

/// The scalar LSA with `Ā = coefficient(Z)`, whose mean is `mean`, and `b̄ = 1`.
fn scalar<K>(
    kernel: K,
    start: K::State,
    coefficient: fn(&K::State) -> f64,
    mean: f64,
    matrix: Envelope,
) -> Lsa
where
    K: Kernel + DriftFamily + Clone + 'static,
{
    let growth = Growth::Entries {
        matrix,
        vector: Envelope {
            scale: 1.0,
            power: 0.0,
        },
    };
    let regularity = Regularity::new(Arc::new(kernel.clone()), growth);
    let source = Source::from_kernel(
        kernel,
        1,
        move |_| start.clone(),
        move |state, mut a, b| (a[(0, 0)], b[0]) = (coefficient(state), 1.0),
    );
    let mean = from_rows(&[vec![mean]]).unwrap();
    Lsa::with_means(source, None, mean, vec![1.0], Span::full(1))
        .unwrap()
        .with_regularity(regularity)
}

#[test]
fn two_state_chain() {
    insta::assert_snapshot!(tables(&reference("two-state.toml")));
}

#[test]
fn frozen_lake() {
    insta::assert_snapshot!(tables(
        Problem::example("frozen-lake").unwrap().lsa().unwrap()
    ));
}

#[test]
fn truncated_trace() {
    insta::assert_snapshot!(tables(&reference("trace.toml")));
}

#[test]
fn gaussian_autoregression_with_unbounded_matrix() {
    let kernel = GaussianAutoregression::scalar(0.5, 1.0).unwrap();
    let coefficient = |x: &Vec<f64>| 0.5 + x[0].abs().sqrt().copysign(x[0]);
    insta::assert_snapshot!(tables(&scalar(
        kernel,
        vec![0.0],
        coefficient,
        0.5,
        Envelope {
            scale: 1.5,
            power: 0.5
        }
    )));
}

#[test]
fn sublinear_drift() {
    let kernel = SublinearWalk::new(0.75).unwrap();
    let coefficient = |x: &f64| x.powf(0.25) - 0.2;
    // The mean has no closed form. Its standard error here is 0.001, and one digit is kept.
    let mut state = 0.0;
    let mut rng = stream(1, 0);
    let visits = (0..250_000).map(|_| {
        kernel.step(&mut state, &mut rng);
        coefficient(&state)
    });
    let mean = (visits.sum::<f64>() / 25_000.0).round() / 10.0;
    insta::assert_snapshot!(tables(&scalar(
        kernel,
        0.0,
        coefficient,
        mean,
        Envelope {
            scale: 1.0,
            power: 0.25
        }
    )));
}

#[test]
fn truncated_trace_on_a_gaussian_state() {
    insta::assert_snapshot!(tables(
        Problem::example("gaussian-td").unwrap().lsa().unwrap()
    ));
}
