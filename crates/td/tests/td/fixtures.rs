use rand::RngExt;
use surestep_linalg::{Matrix, to_rows};
use surestep_markov::{Rng, stream};
use surestep_td::{Distribution, FeatureTable, Next, RewardProcess, Td, TdProblem, Transition};

pub fn entries(matrix: &Matrix) -> Vec<f64> {
    to_rows(matrix.as_ref()).concat()
}

pub fn td(discount: f64, lambda: f64, length: Option<usize>) -> Td {
    Td::new(discount)
        .unwrap()
        .with_trace(lambda, length)
        .unwrap()
}

pub fn step(from: usize, to: usize, probability: f64, reward: f64) -> Transition {
    Transition::new(from, Next::State(to), probability, reward)
}

pub fn end(from: usize, probability: f64, reward: f64) -> Transition {
    Transition::new(from, Next::Terminal, probability, reward)
}

pub fn starting_at(start: usize, states: usize, transitions: Vec<Transition>) -> RewardProcess {
    RewardProcess::new(states, transitions, Some(Distribution::point(start))).unwrap()
}

pub fn tabular(td: &Td, process: &RewardProcess) -> TdProblem {
    td.on_process(process, FeatureTable::one_hot(process.states()))
        .unwrap()
}

pub fn theta_star(problem: &TdProblem) -> &[f64] {
    problem.lsa.theta_star().unwrap()
}

pub fn random_features(seed: u64, states: usize, dimension: usize) -> FeatureTable {
    let rng = &mut stream(seed, 1);
    FeatureTable::from_rows(
        dimension,
        (0..states * dimension)
            .map(|_| rng.random_range(-1.0..1.0))
            .collect(),
    )
    .unwrap()
}

/// Three ways out of each state. With `episodic` the third ends or cuts the episode.
pub fn random_process(seed: u64, states: usize, episodic: bool, off_policy: bool) -> RewardProcess {
    let rng = &mut stream(seed, 0);
    let shares = |rng: &mut Rng| {
        let weights = [(); 3].map(|()| rng.random_range(0.5..1.5));
        weights.map(|weight| weight / weights.iter().sum::<f64>())
    };
    let mut transitions = Vec::new();
    for from in 0..states {
        let last = match (episodic, from % 2) {
            (false, _) => Next::State(from),
            (true, 0) => Next::Terminal,
            (true, _) => Next::Cut(rng.random_range(0..states)),
        };
        let targets = [
            Next::State((from + 1) % states),
            Next::State(rng.random_range(0..states)),
            last,
        ];
        let behaviour = shares(rng);
        let target = if off_policy { shares(rng) } else { behaviour };
        for k in 0..3 {
            let transition =
                Transition::new(from, targets[k], behaviour[k], rng.random_range(-1.0..2.0));
            transitions.push(Transition {
                weight: target[k] / behaviour[k],
                ..transition
            });
        }
    }
    let start = episodic.then(|| Distribution::new([(0, 0.7), (states - 1, 0.3)]).unwrap());
    RewardProcess::new(states, transitions, start).unwrap()
}

/// The transitions of one run of the process.
pub fn run<'a>(
    process: &'a RewardProcess,
    rng: &'a mut Rng,
) -> impl Iterator<Item = Transition> + 'a {
    let kernel = process.chain().kernel();
    let mut state = process.chain().start().sample(rng);
    std::iter::repeat_with(move || {
        let edge = kernel.sample_edge(state, rng);
        state = kernel.follow(edge, rng);
        process.transitions()[edge]
    })
}

/// Whether the central 95% of `replicates` holds `truth`.
pub fn covers(mut replicates: Vec<f64>, truth: f64) -> bool {
    replicates.sort_by(f64::total_cmp);
    let cut = (replicates.len() + 1) / 40 - 1;
    (replicates[cut]..=replicates[replicates.len() - 1 - cut]).contains(&truth)
}
