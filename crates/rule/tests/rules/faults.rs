use rand::RngExt;
use surestep_rule::{BuiltIn, Definition, Error, Learner, Rule, Sample, Setting};

use crate::support::rng;

fn fault(lines: &str) -> String {
    let definition = Definition::new(lines)
        .vector("h")
        .parameter("taps", vec![1.0, 2.0]);
    let compiled = Rule::new(definition).and_then(|rule| rule.compile(&Setting::td(3, 0.9)));
    compiled.unwrap_err().to_string()
}

#[test]
fn a_fault_has_its_line_column_and_cause() {
    let deep = format!("theta += {}x{}", "(".repeat(40), ")".repeat(40));
    let long = format!("theta += x\n{}", "#".repeat(10_000));
    for (lines, line, column, cause) in [
        ("theta += alpha*(x", 1, 18, "expected an operator, or `)`"),
        (
            "theta += 2x",
            1,
            11,
            "expected an operator, or the end of the line",
        ),
        (
            "theta += dot(x, )*x",
            1,
            17,
            "expected a number, a name or `(`",
        ),
        ("theta x", 1, 7, "expected `=`"),
        (
            "# θ\nδ = 1\ntheta += δ*aplha*x",
            3,
            12,
            "did you mean `alpha`?",
        ),
        ("theta += z\nz = x", 1, 10, "`z` has no value here"),
        (
            "theta += alpha*reward",
            1,
            7,
            "cannot add a vector and a number",
        ),
        ("theta += x*next", 1, 11, "their inner product is dot(u, v)"),
        (
            "h = reward\ntheta += h",
            1,
            1,
            "`h` is a vector, but is given a number",
        ),
        ("alpha = 1\ntheta += x", 1, 1, "cannot be changed"),
        ("theta += exp(reward)*x", 1, 10, "`exp` is not a function"),
        ("theta += dot(x, reward)*x", 1, 10, "dot(vector, vector)"),
        ("theta += dot(x, h)*h\nh += theta", 1, 19, "not affine"),
        ("theta += x/dot(x, theta)", 1, 11, "not affine"),
        ("theta += abs(dot(x, theta))*x", 1, 10, "not affine"),
        ("h += x", 1, 1, "no line changes `theta`"),
        (
            "theta += taps*x",
            1,
            14,
            "a list of 2 entries cannot multiply 3",
        ),
        ("theta += past(x, reward)", 1, 10, "constant whole number"),
        ("theta += past(past(x, 4000), 97)", 1, 10, "limit of 4096"),
        ("theta += every(1e7)*x", 1, 10, "limit of 1000000"),
        ("theta += x/lambda", 1, 11, "not a finite number"),
        (&deep, 1, 43, "limit of 32"),
        (&long, 2, 9990, "limit of 10000"),
    ] {
        let message = fault(lines);
        let place = format!("line {line}, column {column} of the rule: ");
        assert!(
            message.starts_with(&place) && message.contains(cause),
            "{lines}: {message}"
        );
    }
}

#[test]
fn a_rule_that_explodes_when_written_out_is_refused() {
    let lines = "a = fir(taps, dot(x, theta)*reward)\ntheta += fir(taps, a*x)";
    let rule = Rule::new(Definition::new(lines).parameter("taps", vec![0.5; 2000])).unwrap();
    let message = rule.compile(&Setting::filter(2)).unwrap_err().to_string();
    assert!(message.contains("line 2, column 10") && message.contains("limit of 500000"));
}

#[test]
fn declarations_and_settings_are_checked() {
    let plain = || Definition::new("theta += x");
    let refused = |definition| Rule::new(definition).unwrap_err();
    assert!(matches!(
        refused(plain().vector("x")),
        Error::BadName { .. }
    ));
    assert!(matches!(
        refused(plain().number("a b")),
        Error::BadName { .. }
    ));
    assert!(matches!(refused(plain().clear("theta")), Error::NotKept(_)));
    assert!(matches!(
        refused(plain().parameter("a", f64::NAN)),
        Error::BadParameter { .. }
    ));
    let compiled = |name, setting| Rule::built_in(name).unwrap().compile(&setting).unwrap_err();
    assert_eq!(
        compiled("true-online", Setting::td(2, 0.9)),
        Error::OffPolicy
    );
    assert!(matches!(
        compiled("tdc", Setting::filter(2)),
        Error::WrongFamily { .. }
    ));
}

/// Built-in rules with pieces replaced by tokens and by random bytes, so that many still parse.
#[test]
fn any_text_gives_a_result_or_an_error() {
    let tokens: Vec<&str> = "( ) , * / + - = += \n # 0 1e308 3 x next theta alpha rho error \
        dot( past( fir( every( conj( min( sqrt( abs( normalizer( taps taps* ,2)"
        .split(' ')
        .collect();
    let rules: Vec<Rule> = BuiltIn::all().map(|rule| rule.rule()).collect();
    let rng = &mut rng(4);
    let mut ran = 0;
    for _ in 0..60_000 {
        let definition = rules[rng.random_range(0..rules.len())].definition().clone();
        let mut bytes = definition.rule.clone().into_bytes();
        for _ in 0..rng.random_range(1..3) {
            let start = rng.random_range(0..bytes.len());
            let end = bytes.len().min(start + rng.random_range(0..4));
            let piece = match rng.random_bool(0.9) {
                true => tokens[rng.random_range(0..tokens.len())].into(),
                false => vec![rng.random(), rng.random()],
            };
            bytes.splice(start..end, piece);
        }
        let definition = Definition {
            rule: String::from_utf8_lossy(&bytes).into_owned(),
            ..definition.parameter("taps", vec![0.5, 2.0])
        };
        let Ok(rule) = Rule::new(definition) else {
            continue;
        };
        let td = Setting::td(2, 0.9).lambda(0.5).trace_length(Some(3));
        for setting in [td, Setting::filter(2).complex(true).normalized(Some(0.0))] {
            let Ok(mut learner) = Learner::new(&rule, &setting) else {
                continue;
            };
            let x = vec![0.5; setting.dimension()];
            learner
                .learn(Sample::transition(&x, 1.0, Some(&x)), 0.1)
                .unwrap();
            rule.is_plain(&setting).unwrap();
            let program = rule.compile(&setting).unwrap();
            assert_eq!(program.directions().len(), program.variables().len());
            ran += 1;
        }
    }
    assert!(ran > 1000, "only {ran} of the texts ran");
}
