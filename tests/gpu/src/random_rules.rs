//! Random rules, which use all of the notation.

use std::ops::Range;

use anyhow::Result;
use rand::RngExt;
use surestep_lms::Normalization;
use surestep_markov::{Rng, stream};
use surestep_rule::{Definition, Parameter, Rule};
use surestep_sa::TraceRule;

use crate::Case;
use crate::data::{
    Policy, Task, chain, dense, ragged, random_vector, recording, signal, tiles, with_filter_rule,
    with_td_rule,
};

/// The forms of each kind of expression. `N` and `V` stand for a number and a vector that θ does not
/// feed, `M` and `W` for ones that it does, and `R` for a real number. The first three are leaves.
const GRAMMAR: [(char, &[&str]); 5] = [
    (
        'R',
        &[
            "rho",
            "0.7",
            "every(3)",
            "min(R, R)",
            "max(R, 0.8)",
            "sqrt(abs(N))",
            "normalizer(V)",
            "past(R, 2)",
        ],
    ),
    (
        'N',
        &[
            "reward",
            "memory",
            "R",
            "(N - 0.5*N)",
            "N*R",
            "N/(1 + abs(N))",
            "dot(V, V)",
            "past(N, 1)",
            "conj(N)",
        ],
    ),
    (
        'V',
        &[
            "x",
            "next",
            "trace",
            "(V + V)",
            "N*V",
            "scales*V",
            "past(V, 2)",
            "fir(taps, V)",
            "conj(V)",
        ],
    ),
    (
        'M',
        &[
            "dot(x, theta)",
            "level",
            "dot(V, W)",
            "(M - 0.3*M)",
            "(N + M)",
            "R*M",
            "past(M, 3)",
            "fir(taps, M)",
        ],
    ),
    (
        'W',
        &[
            "theta",
            "second",
            "x*level",
            "(W - V)",
            "M*V",
            "R*W",
            "scales*W",
            "past(W, 1)",
            "(W + W)",
        ],
    ),
];

const TEMPLATE: &str = "
    trace = 0.5*trace + 0.3*x + 0.1*R*next
    memory = 0.6*memory + 0.2*min(abs(N), 2)
    level = 0.4*level + 0.02*M
    second = 0.5*second + 0.02*W
    theta += alpha*((reward - dot(x, theta))*conj(x) + 0.1*M*V + 0.1*past(1 + alpha, 2)*W)
";

fn expand(text: &str, depth: usize, rng: &mut Rng) -> String {
    let mut expanded = String::new();
    for letter in text.chars() {
        match GRAMMAR.iter().find(|kind| kind.0 == letter) {
            Some((_, forms)) => {
                let form = forms[rng.random_range(0..if depth == 0 { 3 } else { forms.len() })];
                expanded += &format!("({})", expand(form, depth.saturating_sub(1), rng));
            }
            None => expanded.push(letter),
        }
    }
    expanded
}

fn random_rule(seed: u64, weights: usize) -> Result<Rule> {
    let text = expand(TEMPLATE, 2, &mut stream(seed, 0));
    let mut definition = Definition::new(text).vector("trace").vector("second");
    definition = definition.number("memory").number("level");
    definition.cleared = vec!["trace".to_owned(), "level".to_owned()];
    definition.parameters.extend([
        (
            "scales".to_owned(),
            Parameter::List(random_vector(seed, weights)),
        ),
        ("taps".to_owned(), Parameter::List(vec![0.5, 0.0, -0.4])),
    ]);
    Ok(Rule::new(definition)?)
}

/// The rules of these seeds, which take the kinds of data in turn.
pub fn random_rules(seeds: Range<u64>) -> Result<Vec<Case>> {
    let case = |seed: u64| {
        let weights = [7, 72, 18, 5, 4][seed as usize % 5];
        let rule = random_rule(seed, weights)?;
        let on_chain =
            |features| with_td_rule(chain(features, Policy::Off, TraceRule::NONE)?, &rule, 0.5);
        let name = format!("the random rule {seed}");
        let filter = |data| anyhow::Ok(Case::new(&name, with_filter_rule(data, &rule)?)?.output());
        let case = match seed % 5 {
            0 => Case::new(&name, on_chain(dense(20, weights)?)?)?,
            1 if seed % 10 == 6 => Case::new(&name, on_chain(tiles(30_000, 3, weights / 3)?)?)?,
            1 => Case::new(&name, on_chain(ragged(30_000, weights)?)?)?,
            2 => filter(recording(weights, Normalization::DefaultEpsilon, false)?)?,
            3 => filter(recording(weights, Normalization::DefaultEpsilon, true)?)?,
            _ => filter(signal(weights, Task::Identify, Some(0.5))?)?,
        };
        if seed.is_multiple_of(2) {
            case.steps(70).rich()
        } else {
            Ok(case.steps(70))
        }
    };
    seeds.map(case).collect()
}
