use surestep_rule::{BuiltIn, Definition, Family, Rule, Setting};

fn td(lambda: f64) -> Setting {
    Setting::td(3, 0.9).lambda(lambda)
}

fn kept(name: &str, setting: Setting) -> Vec<String> {
    let program = Rule::built_in(name).unwrap().compile(&setting).unwrap();
    program
        .variables()
        .iter()
        .map(|variable| variable.name.clone())
        .collect()
}

#[test]
fn every_built_in_rule_compiles_and_most_are_not_plain() {
    let mut plain = Vec::new();
    for built_in in BuiltIn::all() {
        let rule = built_in.rule();
        let setting = match built_in.family() {
            Family::Td => td(0.5).on_policy(rule.definition().on_policy),
            Family::Filter => Setting::filter(3),
        };
        assert!(built_in.summary().ends_with('.'));
        plain.extend(rule.is_plain(&setting).unwrap().then_some(built_in.name()));
    }
    // Filtered-x is LMS until it is given a secondary path.
    assert_eq!(plain, ["td", "filtered-x", "lms"]);
    assert_eq!(BuiltIn::all().count(), 15);
}

#[test]
fn variables_that_feed_nothing_disappear() {
    assert_eq!(kept("tdc", td(0.5)), ["theta", "z", "h"]);
    assert_eq!(kept("tdc", td(0.0)), ["theta", "h"]);
    assert_eq!(kept("tdc", td(1.0)), ["theta", "z"]);
    assert_eq!(kept("vtrace", td(0.0)), ["theta"]);
    assert_eq!(kept("etd", td(0.0)), ["theta", "carried"]);
}

#[test]
fn td_and_lms_are_recognised_whatever_their_text() {
    let is_plain = |rule: &Rule, setting: Setting| rule.is_plain(&setting).unwrap();
    let named = |name| Rule::built_in(name).unwrap();
    assert!(is_plain(&named("tdc"), td(1.0)));
    assert!(is_plain(&named("vtrace"), td(0.5).on_policy(true)));
    assert!(is_plain(&named("htd"), td(0.5).on_policy(true)));
    assert!(is_plain(&named("true-online"), td(0.0).on_policy(true)));
    assert!(is_plain(&named("td"), td(0.5).trace_length(Some(10_000))));
    assert!(!is_plain(&named("lms"), Setting::filter(2).complex(true)));

    let lines =
        "e = rho*gamma*lambda*e + x*rho\ntheta -= e*alpha*(dot(theta, x - next*gamma) - reward)";
    let own = Definition::new(lines).vector("e");
    assert!(is_plain(
        &Rule::new(own.clone().clear("e")).unwrap(),
        td(0.5)
    ));
    assert!(!is_plain(&Rule::new(own).unwrap(), td(0.5)));

    let leaky = |leakage: f64| {
        named("leaky-lms")
            .with_parameter("leakage", leakage)
            .unwrap()
    };
    assert!(is_plain(
        &leaky(0.0),
        Setting::filter(2).normalized(Some(0.1))
    ));
    assert!(!is_plain(&leaky(1e-18), Setting::filter(2)));
    assert!(!is_plain(
        &leaky(1e-18),
        Setting::filter(2).normalized(Some(0.1))
    ));
}

#[test]
fn slow_variables_and_degrees_are_read_off_the_text() {
    let lines = "half = theta + alpha*(reward - dot(x, theta))*x
        push = 0.5*push + alpha*(reward - dot(x, half))*x
        theta += push
        target += 0.1*(theta - target)
        theta += alpha*(target - theta)";
    let rule = Rule::new(Definition::new(lines).vector("push").vector("target")).unwrap();
    let program = rule.compile(&td(0.0)).unwrap();
    let slow: Vec<bool> = program
        .variables()
        .iter()
        .map(|variable| variable.is_slow)
        .collect();
    assert_eq!(slow, [true, false, false]);
    assert_eq!(program.degree_in_alpha(), Some(3));
    assert_eq!(program.conditions(), [false; 3]);

    let true_online = Rule::built_in("true-online").unwrap();
    let program = true_online.compile(&td(0.5).on_policy(true)).unwrap();
    assert_eq!(program.degree_in_alpha(), None);
    assert_eq!(program.conditions(), [false, false, true]);
}
