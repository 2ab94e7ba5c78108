//! Random rules against a plain loop, and against the dense matrices that it gives.

use approx::assert_relative_eq;
use rand::RngExt;
use surestep_linalg::{Matrix, kronecker, spectral_radius};
use surestep_markov::{Rng, stream};
use surestep_sim::InstructionSet;

use crate::support::{assert_agrees, limit, load, model, predict, simulation, theta_star};

const STATES: usize = 3;
const GAMMA: f64 = 0.6;
const START: [f64; 2] = [1.0, -0.5];

/// `theta`, `velocity`, `target`, two past gradients, and the number `level`.
type State = [f64; 11];

struct Transition {
    from: usize,
    to: usize,
    probability: f64,
    reward: f64,
}

/// A process, and TD(0) with some of five changes.
struct Case {
    transitions: Vec<Transition>,
    features: [[f64; 2]; STATES],
    momentum: Option<f64>,
    follow: Option<f64>,
    half_step: Option<f64>,
    smoothing: Option<f64>,
    delay: usize,
}

impl Case {
    fn draw(rng: &mut Rng) -> Self {
        let mut transitions = Vec::new();
        for from in 0..STATES {
            let probability = rng.random_range(0.2..0.8);
            for (jump, probability) in [(1, probability), (2, 1.0 - probability)] {
                let to = (from + jump) % STATES;
                let reward = rng.random_range(-1.0..1.0);
                transitions.push(Transition {
                    from,
                    to,
                    probability,
                    reward,
                });
            }
        }
        let mut maybe = || rng.random_bool(0.5).then(|| rng.random_range(0.2..0.7));
        let [momentum, follow, half_step, smoothing] = [(); 4].map(|()| maybe());
        Self {
            features: [
                [1.0, 0.0],
                [0.0, 1.0],
                [rng.random_range(0.2..1.0), rng.random_range(-1.0..1.0)],
            ],
            // The past of a half step holds a past `alpha`, which has no exact model.
            delay: rng.random_range(0..3) * usize::from(half_step.is_none()),
            transitions,
            momentum,
            follow,
            half_step,
            smoothing,
        }
    }

    fn lines(&self) -> String {
        let ahead = if self.follow.is_some() {
            "target"
        } else {
            "theta"
        };
        let mut lines =
            format!("goal = reward + gamma*dot(next, {ahead})\ndelta = goal - dot(x, theta)\n");
        if let Some(share) = self.half_step {
            lines +=
                &format!("half = theta + {share}*alpha*delta*x\ndelta = goal - dot(x, half)\n");
        }
        if let Some(rate) = self.smoothing {
            lines += &format!("level += {rate}*(delta - level)\ndelta += 0.1*level\n");
        }
        let momentum = self.momentum.unwrap_or(0.0);
        lines += &format!(
            "velocity = {momentum}*velocity + past(delta*x, {})\ntheta += alpha*velocity\n",
            self.delay
        );
        lines
            + &format!(
                "target += {}*(theta - target)\n",
                self.follow.unwrap_or(0.0)
            )
    }

    /// The same lines, one at a time. What a rule does not use stays at zero.
    fn step(&self, state: &State, transition: &Transition, alpha: f64, forcing: f64) -> State {
        let pair = |at: usize| [state[at], state[at + 1]];
        let dot = |u: [f64; 2], v: [f64; 2]| u[0] * v[0] + u[1] * v[1];
        let x = self.features[transition.from];
        let ahead = if self.follow.is_some() {
            pair(4)
        } else {
            pair(0)
        };
        let goal = forcing * transition.reward + GAMMA * dot(self.features[transition.to], ahead);
        let mut delta = goal - dot(x, pair(0));
        if let Some(share) = self.half_step {
            delta = goal - dot(x, [0, 1].map(|i| state[i] + share * alpha * delta * x[i]));
        }
        let mut next = [0.0; 11];
        if let Some(rate) = self.smoothing {
            next[10] = state[10] + rate * (delta - state[10]);
            delta += 0.1 * next[10];
        }
        for i in 0..2 {
            let gradients = [delta * x[i], state[6 + i], state[8 + i]];
            next[2 + i] = self.momentum.unwrap_or(0.0) * state[2 + i] + gradients[self.delay];
            next[i] = state[i] + alpha * next[2 + i];
            next[4 + i] = self
                .follow
                .map_or(0.0, |rate| state[4 + i] + rate * (next[i] - state[4 + i]));
            next[6 + i] = gradients[0];
            next[8 + i] = gradients[1];
        }
        next
    }

    /// `E‖θ − origin‖²` after some more steps, as a sum over all paths.
    fn error(&self, state: &State, at: usize, alpha: f64, steps: u64, origin: &[f64]) -> f64 {
        if steps == 0 {
            return (0..2).map(|i| (state[i] - origin[i]).powi(2)).sum();
        }
        let onwards = |transition: &Transition| {
            let next = self.step(state, transition, alpha, 1.0);
            transition.probability * self.error(&next, transition.to, alpha, steps - 1, origin)
        };
        self.transitions
            .iter()
            .filter(|transition| transition.from == at)
            .map(onwards)
            .sum()
    }

    fn matrix(&self, transition: &Transition, alpha: f64) -> Matrix {
        let column = |j: usize| {
            self.step(
                &std::array::from_fn(|i| f64::from(i == j)),
                transition,
                alpha,
                0.0,
            )
        };
        Matrix::from_fn(11, 11, |i, j| column(j)[i])
    }

    /// The growth of the second moments by state.
    fn radius(&self, alpha: f64) -> f64 {
        let mut operator = Matrix::zeros(121 * STATES, 121 * STATES);
        for transition in &self.transitions {
            let matrix = self.matrix(transition, alpha);
            let square = kronecker(matrix.as_ref(), matrix.as_ref());
            for (i, j) in (0..121 * 121).map(|entry| (entry / 121, entry % 121)) {
                operator[(121 * transition.to + i, 121 * transition.from + j)] +=
                    transition.probability * square[(i, j)];
            }
        }
        spectral_radius(operator.as_ref()).unwrap()
    }

    fn problem(&self) -> surestep_files::Problem {
        let row = |t: &Transition| format!("{},{},{},{}\n", t.from, t.to, t.probability, t.reward);
        let table: String = self.transitions.iter().map(row).collect();
        let keys = format!(
            "[td]\ntransitions = 'data.csv'\nfeatures = {:?}\ndiscount = {GAMMA}\nstart = '0'\n\
             [run]\ntheta0 = {START:?}\n\
             [algorithm]\nvectors = ['velocity', 'target']\nnumbers = ['level']\nrule = '''\n{}'''",
            self.features,
            self.lines()
        );
        load(&keys, &format!("from,to,probability,reward\n{table}"))
    }
}

#[test]
fn exact_answers_and_runs_equal_the_plain_loops() {
    for index in 0..12 {
        let case = Case::draw(&mut stream(16, index));
        let lines = case.lines();
        let problem = case.problem();
        let limit = limit(&problem);
        assert!(
            case.radius(0.5 * limit) < 1.0 && case.radius(0.9999 * limit) < 1.0,
            "{lines}"
        );
        assert!(case.radius(1.0001 * limit) > 1.0, "{lines}");

        let step = 0.4 * limit;
        let mut start = [0.0; 11];
        start[..2].copy_from_slice(&START);
        let expected = case.error(&start, 0, step, 10, theta_star(&problem));
        let model = model(&problem);
        assert_relative_eq!(predict(&model, step, 10).mse, expected, max_relative = 1e-9);
        for instructions in InstructionSet::available() {
            let runs = simulation(problem.lsa().unwrap(), step, 10).instruction_set(instructions);
            assert_agrees(&runs.run().unwrap().summaries()[0].error, expected, &lines);
        }

        // θ* is where small steps come to rest, so the error there shrinks with the step.
        let settled = |step: f64| predict(&model, step, (200.0 / step) as u64).mse;
        assert!(
            settled(1e-4 * limit) < 0.12 * settled(1e-3 * limit),
            "{lines}"
        );
    }
}
