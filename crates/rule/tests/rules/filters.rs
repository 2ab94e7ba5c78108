use surestep_rule::{Definition, Learner, Rule, Sample, Setting};

use crate::support::{DIMENSION, Vector, assert_close, dot, draw, rng, sum};

const ALPHA: f64 = 0.05;
const EPSILON: f64 = 0.1;
const ZERO: Vector = [0.0; DIMENSION];
const PATH: [f64; 4] = [0.0, 0.8, 0.0, -0.3];
const MODEL: [f64; 2] = [0.1, 0.9];

fn rule(name: &str) -> Rule {
    let rule = Rule::built_in(name).unwrap();
    match name {
        "delayed-lms" => rule.with_parameter("delay", 3.0).unwrap(),
        "filtered-x" => {
            let rule = rule
                .with_parameter("secondary_path", PATH.to_vec())
                .unwrap();
            rule.with_parameter("secondary_model", MODEL.to_vec())
                .unwrap()
        }
        _ => rule,
    }
}

#[test]
fn built_in_rules_equal_plain_loops() {
    let normalizer = |v: &Vector| 1.0 / (EPSILON + dot(v, v));
    for name in [
        "lms",
        "leaky-lms",
        "delayed-lms",
        "filtered-x",
        "momentum-lms",
        "block-lms",
    ] {
        let rng = &mut rng(2);
        let setting = Setting::filter(DIMENSION).normalized(Some(EPSILON));
        let mut theta = draw(rng);
        let mut learner = Learner::new(&rule(name), &setting)
            .unwrap()
            .with_theta(&theta)
            .unwrap();
        // Each history has its newest entry first.
        let mut inputs = vec![ZERO; 8];
        let mut gradients = vec![ZERO; 8];
        let mut outputs = vec![0.0; 8];
        let mut velocity = ZERO;
        for n in 1..=100 {
            let x = draw(rng);
            let desired = draw(rng)[0];
            inputs.insert(0, x);
            outputs.insert(0, dot(&x, &theta));
            let heard: f64 = PATH.iter().zip(&outputs).map(|(a, b)| a * b).sum();
            let error = desired
                - if name == "filtered-x" {
                    heard
                } else {
                    outputs[0]
                };
            gradients.insert(0, sum(&[(normalizer(&x) * error, x)]));
            velocity = sum(&[(0.9, velocity), (1.0, gradients[0])]);
            let filtered = sum(&[(MODEL[0], x), (MODEL[1], inputs[1])]);
            let batch: Vec<_> = gradients[..8].iter().map(|&g| (0.125, g)).collect();
            let step = match name {
                "leaky-lms" => sum(&[(1.0, gradients[0]), (-0.001, theta)]),
                "delayed-lms" => gradients[3],
                "filtered-x" => sum(&[(normalizer(&filtered) * error, filtered)]),
                "momentum-lms" => velocity,
                "block-lms" if n % 8 == 0 => sum(&batch),
                "block-lms" => ZERO,
                _ => gradients[0],
            };
            theta = sum(&[(1.0, theta), (ALPHA, step)]);
            learner.learn(Sample::window(&x, desired), ALPHA).unwrap();
            assert_close(learner.theta(), &theta, name);
            assert_close(&learner.error(), &[error, 0.0], name);
        }
    }
}

#[test]
fn complex_lms_with_momentum_and_a_step_for_each_tap_equals_a_plain_loop() {
    let times = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a * c - b * d, a * d + b * c];
    let lines = "error = desired - dot(x, theta)
        velocity = 0.5*velocity + error*conj(x)/(1 + abs(desired))
        theta += alpha*rho*scale*velocity";
    let scale = [1.0, 0.25];
    let definition = Definition::new(lines)
        .vector("velocity")
        .parameter("scale", scale.to_vec());
    let setting = Setting::filter(2).complex(true).normalized(Some(EPSILON));
    let mut learner = Learner::new(&Rule::new(definition).unwrap(), &setting).unwrap();
    let rng = &mut rng(3);
    let mut theta = [[0.0; 2]; 2];
    let mut velocity = theta;
    for _ in 0..50 {
        let [first, second, desired] = [(); 3].map(|()| [draw(rng)[0], draw(rng)[0]]);
        let x = [first, second];
        let rho = 1.0 / (EPSILON + x.as_flattened().iter().map(|x| x * x).sum::<f64>());
        let error =
            [0, 1].map(|k| desired[k] - times(first, theta[0])[k] - times(second, theta[1])[k]);
        for tap in 0..2 {
            let gradient = times(error, [x[tap][0], -x[tap][1]]);
            for k in 0..2 {
                let damping = 1.0 + desired[0].hypot(desired[1]);
                velocity[tap][k] = 0.5 * velocity[tap][k] + gradient[k] / damping;
                theta[tap][k] += ALPHA * rho * scale[tap] * velocity[tap][k];
            }
        }
        learner
            .learn(Sample::complex_window(&x, desired), ALPHA)
            .unwrap();
        assert_close(learner.theta(), theta.as_flattened(), "theta");
        assert_close(&learner.error(), &error, "error");
    }
}

#[test]
fn a_refused_sample_changes_nothing() {
    let mut learner = Learner::new(&rule("delayed-lms"), &Setting::filter(2)).unwrap();
    assert!(learner.learn(Sample::window(&[1.0], 1.0), 0.1).is_err());
    assert!(
        learner
            .learn(Sample::window(&[1.0, f64::NAN], 1.0), 0.1)
            .is_err()
    );
    assert!(
        learner
            .learn(Sample::window(&[1.0, 1.0], 1.0), -0.1)
            .is_err()
    );
    assert_eq!((learner.steps(), learner.theta()), (0, &[0.0; 2][..]));
}
