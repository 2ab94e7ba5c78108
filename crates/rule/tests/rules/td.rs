use rand::RngExt;
use surestep_rule::{Learner, Rule, Sample, Setting};

use crate::support::{DIMENSION, Vector, assert_close, dot, draw, rng, sum};

const GAMMA: f64 = 0.9;
const LAMBDA: f64 = 0.7;
const ALPHA: f64 = 0.05;
const ZERO: Vector = [0.0; DIMENSION];

struct Row {
    x: Vector,
    /// Zero on a terminal row.
    next: Vector,
    reward: f64,
    rho: f64,
    ends: bool,
}

/// Episodes that end on a terminal row or are cut.
fn rows(on_policy: bool) -> Vec<Row> {
    let rng = &mut rng(1);
    let mut x = draw(rng);
    let row = |_| {
        let ends = rng.random_bool(0.15);
        let is_terminal = ends && rng.random_bool(0.5);
        let next = if is_terminal { ZERO } else { draw(rng) };
        Row {
            x: std::mem::replace(&mut x, if ends { draw(rng) } else { next }),
            next,
            reward: rng.random_range(-1.0..2.0),
            rho: if on_policy {
                1.0
            } else {
                rng.random_range(0.0..2.0)
            },
            ends,
        }
    };
    (0..200).map(row).collect()
}

fn run(rule: &Rule, setting: Setting, rows: &[Row]) -> Vec<f64> {
    let mut learner = Learner::new(rule, &setting).unwrap();
    for row in rows {
        let next = (row.next != ZERO).then_some(&row.next[..]);
        let sample = Sample::transition(&row.x, row.reward, next).with_ratio(row.rho);
        let sample = if row.ends { sample.truncated() } else { sample };
        learner.learn(sample, ALPHA).unwrap();
    }
    learner.theta().to_vec()
}

fn setting() -> Setting {
    Setting::td(DIMENSION, GAMMA).lambda(LAMBDA)
}

/// The methods as their papers write them, with the ratio of the last step where they use it.
fn plain_loop(name: &str, rows: &[Row]) -> Vector {
    let [mut theta, mut h, mut z, mut on, mut velocity] = [ZERO; 5];
    let mut follow = 0.0;
    let mut last_rho: f64 = 0.0;
    for &Row {
        x,
        next,
        reward,
        rho,
        ends,
    } in rows
    {
        let delta = reward + GAMMA * dot(&next, &theta) - dot(&x, &theta);
        follow = 1.0 + GAMMA * last_rho * follow;
        let emphasis = LAMBDA + (1.0 - LAMBDA) * follow;
        z = match name {
            "etd" => sum(&[(rho * GAMMA * LAMBDA, z), (rho * emphasis, x)]),
            "vtrace" => sum(&[(last_rho.min(1.0) * GAMMA * LAMBDA, z), (1.0, x)]),
            _ => sum(&[(rho * GAMMA * LAMBDA, z), (rho, x)]),
        };
        on = sum(&[(GAMMA * LAMBDA, on), (1.0, x)]);
        velocity = sum(&[(0.9, velocity), (delta, z)]);
        let correction = (-GAMMA * (1.0 - LAMBDA) * dot(&z, &h), next);
        let change = sum(&[(1.0, x), (-GAMMA, next)]);
        let step = match name {
            "td" | "etd" => sum(&[(delta, z)]),
            "vtrace" => sum(&[(rho * delta, z)]),
            "tdc" | "tdrc" => sum(&[(delta, z), correction]),
            "gtd2" => sum(&[(dot(&x, &h), x), correction]),
            "htd" => sum(&[(delta, z), (dot(&z, &h) - dot(&on, &h), change)]),
            "momentum-td" => velocity,
            _ => panic!("no plain loop for {name}"),
        };
        let second_step = match name {
            "htd" => sum(&[(delta, z), (-dot(&on, &h), change)]),
            "tdrc" => sum(&[(delta, z), (-dot(&x, &h), x), (-1.0, h)]),
            _ => sum(&[(delta, z), (-dot(&x, &h), x)]),
        };
        theta = sum(&[(1.0, theta), (ALPHA, step)]);
        h = sum(&[(1.0, h), (ALPHA, second_step)]);
        last_rho = if ends { 0.0 } else { rho };
        if ends {
            [z, on] = [ZERO; 2];
        }
    }
    theta
}

#[test]
fn built_in_rules_equal_plain_loops() {
    let rows = rows(false);
    for name in [
        "td",
        "tdc",
        "gtd2",
        "tdrc",
        "htd",
        "etd",
        "vtrace",
        "momentum-td",
    ] {
        let found = run(&Rule::built_in(name).unwrap(), setting(), &rows);
        assert_close(&found, &plain_loop(name, &rows), name);
    }
}

/// The online λ-return algorithm of Sutton and Barto (2018, section 12.4) learns each episode anew
/// from its start whenever a step is added.
#[test]
fn true_online_td_is_the_online_lambda_return_algorithm() {
    let rows = rows(true);
    let mut theta = ZERO;
    for episode in rows.split_inclusive(|row| row.ends) {
        let start = theta;
        let mut values = Vec::new();
        for horizon in 1..=episode.len() {
            values.push(dot(&episode[horizon - 1].next, &theta));
            let mut returns = vec![values[horizon - 1]; horizon + 1];
            for t in (0..horizon).rev() {
                let onwards = (1.0 - LAMBDA) * values[t] + LAMBDA * returns[t + 1];
                returns[t] = episode[t].reward + GAMMA * onwards;
            }
            theta = start;
            for (row, target) in episode.iter().zip(&returns[..horizon]) {
                theta = sum(&[
                    (1.0, theta),
                    (ALPHA * (target - dot(&row.x, &theta)), row.x),
                ]);
            }
        }
    }
    let rule = Rule::built_in("true-online").unwrap();
    assert_close(
        &run(&rule, setting().on_policy(true), &rows),
        &theta,
        "theta",
    );
}

#[test]
fn a_truncated_memory_is_what_the_last_steps_give_from_zero() {
    let rows = rows(false);
    for length in [1, 2, 5] {
        let mut theta = ZERO;
        for (n, row) in rows.iter().enumerate() {
            let episode = rows[..n]
                .iter()
                .rposition(|row| row.ends)
                .map_or(0, |end| end + 1);
            let mut z = ZERO;
            let mut carried = 0.0;
            for past in &rows[episode.max((n + 1).saturating_sub(length))..=n] {
                let emphasis = 1.0 + (1.0 - LAMBDA) * carried;
                z = sum(&[
                    (past.rho * GAMMA * LAMBDA, z),
                    (past.rho * emphasis, past.x),
                ]);
                carried = GAMMA * past.rho * (1.0 + carried);
            }
            let delta = row.reward + GAMMA * dot(&row.next, &theta) - dot(&row.x, &theta);
            theta = sum(&[(1.0, theta), (ALPHA * delta, z)]);
        }
        let rule = Rule::built_in("etd").unwrap();
        let found = run(&rule, setting().trace_length(Some(length)), &rows);
        assert_close(&found, &theta, &format!("length {length}"));
    }
}
