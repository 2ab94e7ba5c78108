//! The simulator moves sixteen paths at a time, and must learn what each would learn alone.

use rand::RngExt;
use surestep_linalg::from_rows;
use surestep_markov::{GaussianAutoregression, Kernel, Rng, stream};
use surestep_sa::{Lsa, Schedule};
use surestep_sim::{Quantity, Simulation};
use surestep_td::{Function, Reward, Sampling, Task};

use crate::fixtures::td;

const STEPS: u64 = 301;
const TRACES: [(f64, Option<usize>); 3] = [(0.0, None), (0.7, Some(3)), (0.7, None)];

#[track_caller]
fn assert_learns_as_single_paths(lsa: &Lsa) {
    let schedules = vec![
        Schedule::constant(0.002).unwrap(),
        Schedule::polynomial(0.02, 9.0, 0.6).unwrap(),
    ];
    let run = |replicas| {
        Simulation::new(lsa, schedules.clone(), STEPS)
            .seed(4)
            .replicas(replicas)
            .run()
            .unwrap()
    };
    let samples = run(0..19);
    let alone = run(11..12);
    for (index, schedule) in schedules.iter().enumerate() {
        let [last, averaged] =
            [Quantity::Error(9), Quantity::AveragedError].map(|of| samples.values(index, of));
        assert_eq!(alone.values(index, Quantity::Error(9)), [last[11]]);
        for replica in 0..19 {
            let rng = &mut stream(4, replica as u64);
            let mut path = lsa.source().path(rng);
            let mut theta = lsa.theta0().to_vec();
            let mut mean = vec![0.0; theta.len()];
            let mut scratch = theta.clone();
            for n in 1..=STEPS {
                path.advance(rng)
                    .learn(schedule.step(n), &mut theta, &mut scratch);
                mean.iter_mut()
                    .zip(&theta)
                    .for_each(|(mean, x)| *mean += x / STEPS as f64);
            }
            for (iterate, found) in [(theta, last[replica]), (mean, averaged[replica])] {
                let errors = iterate.iter().zip(lsa.theta_star().unwrap());
                let expected: f64 = errors.map(|(x, star)| (x - star).powi(2)).sum();
                assert!(
                    (found / expected - 1.0).abs() < 1e-12,
                    "{found} for {expected}"
                );
            }
        }
    }
}

#[test]
fn gaussian_paths_with_every_family_of_features() {
    let turn = [vec![0.6, 0.5], vec![-0.3, 0.4]];
    let noise = [vec![1.0, 0.3], vec![0.3, 0.5]];
    let [turn, noise] = [turn, noise].map(|rows| from_rows(&rows).unwrap());
    let spiral = GaussianAutoregression::new(turn.as_ref(), noise.as_ref()).unwrap();
    let series = GaussianAutoregression::companion(&[0.5, -0.2], 1.0).unwrap();
    let row: Vec<_> = (-2..3).map(|k| vec![f64::from(k), 0.5]).collect();
    let wave = Function::Wave {
        frequency: vec![0.3, -1.0],
        phase: 0.4,
    };
    let families = [
        Function::polynomial(2, 2).unwrap(),
        [Function::fourier(2, 3, 1.0).unwrap(), vec![wave]].concat(),
        Function::radial(&row, 0.7).unwrap(),
        Function::power_growth(2, &[0.4]).unwrap(),
    ];
    let reward = Reward::quadratic(1.0, &[1.0, -2.0], Some(noise.as_ref())).unwrap();
    for (features, (lambda, length)) in families.into_iter().zip(TRACES.into_iter().cycle()) {
        for (kernel, start) in [(&spiral, None), (&series, Some(vec![0.0, 2.0]))] {
            let problem =
                td(0.8, lambda, length).on_gaussian(kernel, features.clone(), &reward, start);
            assert_learns_as_single_paths(&problem.unwrap().lsa);
        }
    }
}

/// Ends on leaving [−1, 1].
struct Walk;

impl Kernel for Walk {
    type State = f64;

    fn step(&self, x: &mut f64, rng: &mut Rng) {
        *x += rng.random_range(-0.6..0.6);
    }
}

impl Task<f64> for Walk {
    fn dimension(&self) -> usize {
        3
    }

    fn start(&self, rng: &mut Rng) -> f64 {
        rng.random_range(-0.5..0.5)
    }

    fn features(&self, x: &f64, out: &mut [f64]) {
        out.copy_from_slice(&[1.0, *x, x * x]);
    }

    fn reward(&self, from: &f64, to: &f64) -> f64 {
        to - from * from
    }

    fn is_terminal(&self, x: &f64) -> bool {
        x.abs() > 1.0
    }
}

#[test]
fn episodes_that_end_at_different_steps() {
    for (lambda, length) in TRACES {
        let sampled = td(0.9, lambda, length).on_kernel(
            Walk,
            Walk,
            Sampling {
                steps: 1600,
                seed: 0,
            },
        );
        assert_learns_as_single_paths(&sampled.unwrap().problem.lsa);
    }
}
