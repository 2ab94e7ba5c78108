//! The section `[algorithm]` of a problem file.

use surestep_rule::{BuiltIn, Family, Parameter};

use crate::support::{load, try_load};

const TD: &str =
    "[td]\ntransitions = 'data.csv'\ndiscount = 0.9\nlambda = 0.5\nfeatures = 'tabular'\n";
const LMS: &str = "[lms]\nar = [0.5]\ntaps = 2\n";
const TABLE: &str = "from,to,probability,reward\na,b,1,1\nb,a,0.5,0\nb,b,0.5,0";

#[test]
fn the_text_of_every_built_in_rule_is_that_rule() {
    for built_in in BuiltIn::all() {
        let data = if built_in.family() == Family::Td {
            TD
        } else {
            LMS
        };
        let written = load(&format!("{data}{}", built_in.text()), TABLE);
        let named = load(
            &format!("{data}[algorithm]\nname = '{}'", built_in.name()),
            TABLE,
        );
        assert_eq!(
            written.rule().unwrap().definition(),
            named.rule().unwrap().definition()
        );
        assert_eq!(
            written.lsa().unwrap().theta_star().ok(),
            named.lsa().unwrap().theta_star().ok()
        );
    }
}

#[test]
fn a_parameter_is_a_key_a_table_entry_or_a_file() {
    for keys in [
        "secondary_path = [0, 2]",
        "parameters = { secondary_path = [0, 2] }",
        "secondary_path = 'data.csv'",
    ] {
        let problem = load(
            &format!("{LMS}[algorithm]\nname = 'Filtered_X'\n{keys}"),
            "0.0\n2",
        );
        let rule = problem.rule().unwrap();
        let model = rule
            .parameters()
            .find(|(name, _)| *name == "secondary_model");
        assert_eq!(model.unwrap().1, &Parameter::List(vec![0.0, 2.0]));
    }
}

#[test]
fn a_fault_is_bad_input_at_its_line_of_the_file() {
    for (keys, line, cause) in [
        ("name = 'tcd'", 7, "no built-in rule is called `tcd`"),
        ("name = 'leaky-lms'", 7, "a rule for filters"),
        (
            "name = 'tdc'\netta = 2",
            8,
            "no parameter `etta`; it has eta",
        ),
        ("name = 'tdc'\neta = true", 8, "a number"),
        ("name = 'tdc'\nvectors = ['h']", 8, "with `rule`"),
        (
            "rule = '''\nd = reward\ntheta += alpha*d'''",
            9,
            "line 2, column 7 of the rule: cannot add",
        ),
        (
            "rule = 'theta += alpha*dot(x, theta)*theta'",
            7,
            "column 29 of the rule: the rule is not affine",
        ),
        (
            "rule = 'theta += alpha*x'\ncleared = ['z']",
            8,
            "`z` is cleared",
        ),
        (
            "rule = 'theta += alpha*x - 0.1*theta'",
            7,
            "a multiple of `alpha`",
        ),
        (
            "rule = '''n += 1\ntheta += alpha*n*(reward*x - theta)'''\nnumbers = ['n']",
            7,
            "line 1, column 1 of the rule: with `theta` held fixed, `n` does not settle",
        ),
        (
            "rule = '''n += 1\ntheta += alpha*(reward*x - theta)/n'''\nnumbers = ['n']",
            7,
            "line 1, column 1 of the rule: with `theta` held fixed, `n` does not settle",
        ),
        (
            "rule = 'theta += alpha*sqrt(-1 - reward)*(x - theta)'",
            7,
            "column 16 of the rule: the rule gives no finite number",
        ),
        (
            "rule = '''\ntheta += alpha*x\n  theta *= 0.9\ntheta -= alpha*theta'''",
            9,
            "line 2, column 3 of the rule: every change of `theta` must be a multiple",
        ),
        (
            "rule = '''\ntheta += alpha*(m*x - theta)\nm += alpha*(reward - m)'''\nnumbers = ['m']",
            9,
            "line 2, column 1 of the rule: `m` moves by a multiple of `alpha`",
        ),
    ] {
        let error = try_load(&format!("{TD}[algorithm]\n{keys}"), TABLE).unwrap_err();
        assert!(
            error.is_bad_input() && error.to_string().contains(cause),
            "{error}"
        );
        assert_eq!(error.place().line, Some(line), "{error}");
    }
}

#[test]
fn a_rest_point_that_depends_on_the_first_state_needs_a_start() {
    let cycle = "from,to,probability,reward\na,b,1,1\nb,a,1,-3";
    let rule = "[algorithm]\nrule = 'theta += every(2)*alpha*(reward*x - theta)'";
    let error = try_load(&format!("{TD}{rule}"), cycle).unwrap_err();
    assert!(error.to_string().contains("give one `start`"), "{error}");
    let rest = |start: &str| {
        let problem = load(&format!("{TD}start = '{start}'\n{rule}"), cycle);
        problem
            .lsa()
            .unwrap()
            .theta_star()
            .unwrap()
            .iter()
            .sum::<f64>()
    };
    let [from_a, from_b] = ["a", "b"].map(rest);
    assert!((from_a.min(from_b) + 3.0).abs() < 1e-9 && (from_a.max(from_b) - 1.0).abs() < 1e-9);
}
