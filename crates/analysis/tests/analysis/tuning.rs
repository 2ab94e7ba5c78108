//! The searches for a step, a schedule and a horizon.

use std::sync::Mutex;

use approx::assert_relative_eq;
use surestep_analysis::tune::{
    Goal, Iterate, Loss, Options, StepLimits, TunedError, Tuner, rough_step,
};
use surestep_linalg::Matrix;
use surestep_moments::Error;
use surestep_moments::limits::mean_square;
use surestep_moments::predict::{Point, Predictor, WORK_PER_SECOND};
use surestep_sa::{EdgeModel, Lsa, Schedule};

use surestep_fixtures::problems::{constant, with_loss};
use surestep_fixtures::{dense, model, random_dense, random_td};

fn last(model: &EdgeModel, schedule: &Schedule, steps: u64) -> Point {
    let predictor = Predictor::new(model).unwrap();
    predictor
        .errors(schedule, steps, &Default::default())
        .unwrap()
        .last
}

fn limits(mean_square: f64) -> StepLimits {
    StepLimits {
        mean_square,
        fourth_moment: None,
    }
}

fn tuner<'a>(lsa: &'a Lsa, model: &'a EdgeModel) -> Tuner<'a> {
    Tuner::new(
        lsa,
        Some(model),
        limits(mean_square(model).unwrap()),
        Options::default(),
    )
    .unwrap()
}

fn goal(steps: u64) -> Goal {
    Goal {
        steps,
        loss: Loss::Parameter,
        iterate: Iterate::Last,
    }
}

/// `θ += α·(cos(3·Z) − θ)` on a fair coin, with its error in closed form.
fn running_mean() -> (Lsa, impl Fn(f64, u64) -> f64) {
    let lsa = dense(
        &[vec![0.5; 2], vec![0.5; 2]],
        vec![Matrix::identity(1, 1); 2],
        None,
    );
    let spread = (1.0 - 3f64.cos()) / 2.0;
    let error = move |step: f64, steps: u64| {
        let left = (2.0 * steps as f64 * (-step).ln_1p()).exp();
        spread * spread * (left + (1.0 - left) * step / (2.0 - step))
    };
    (lsa, error)
}

fn least(error: impl Fn(f64) -> f64) -> f64 {
    (1..25_000)
        .map(|k| error((-1e-3 * f64::from(k)).exp()))
        .fold(f64::INFINITY, f64::min)
}

#[test]
fn the_best_constant_step_of_a_running_mean() {
    let (lsa, error) = running_mean();
    let model = model(&lsa);
    for steps in [1, 10, 1000, 1_000_000_000] {
        let tuned = tuner(&lsa, &model).best_constant(&goal(steps)).unwrap();
        assert!(matches!(tuned.error, TunedError::Exact(_)) && !tuned.at_limit);
        assert_relative_eq!(
            tuned.error.value(),
            least(|step| error(step, steps)),
            max_relative = 1e-3,
            epsilon = 0.0
        );
    }
    let rough = rough_step(&model, &goal(1000), 2.0).unwrap();
    assert!(error(rough, 1000) < 1.01 * least(|step| error(step, 1000)));
}

#[test]
fn the_fewest_steps_of_a_running_mean() {
    let (lsa, error) = running_mean();
    let model = model(&lsa);
    let tuner = tuner(&lsa, &model);
    let fewest = |target, most| {
        tuner
            .fewest_steps(Loss::Parameter, Iterate::Last, target, most)
            .unwrap()
    };
    for target in [0.2, 1e-3, 1e-7] {
        let (steps, tuned) = fewest(target, u64::MAX).unwrap();
        assert!(error(tuned.schedule.step(1), steps) <= target * (1.0 + 1e-6));
        assert!(least(|step| error(step, (0.99 * steps as f64) as u64)) > target);
    }
    assert_eq!(fewest(5.0, 1000).unwrap().0, 1);
    assert_eq!(fewest(1e-7, 1000), None);
}

#[test]
fn the_deeper_of_two_minima_is_found() {
    // The mean spirals in, so the averaged error dips whenever the run ends on a whole turn.
    let spiral = surestep_linalg::from_rows(&[vec![0.05, 1.0], vec![-1.0, 0.05]]).unwrap();
    let lsa = dense(&[vec![0.5; 2], vec![0.5; 2]], vec![spiral; 2], None);
    let model = model(&lsa);
    let grid: Vec<f64> = (1..400)
        .map(|k| last(&model, &constant(2.47e-4 * f64::from(k)), 200).averaged_mse)
        .collect();
    assert!(
        grid.windows(3)
            .filter(|three| three[1] < three[0].min(three[2]))
            .count()
            >= 2
    );
    let tuned = tuner(&lsa, &model)
        .best_constant(&Goal {
            iterate: Iterate::Averaged,
            ..goal(200)
        })
        .unwrap();
    assert!(tuned.error.value() <= 1.01 * grid.into_iter().fold(f64::INFINITY, f64::min));
}

#[test]
fn no_step_reaches_the_limit_given_and_heavy_tails_are_flagged() {
    let lsa = random_dense(1, 3, 2);
    let model = model(&lsa);
    for model in [Some(&model), None] {
        let limits = StepLimits {
            mean_square: 1e-3,
            fourth_moment: Some(5e-4),
        };
        let tuner = Tuner::new(&lsa, model, limits, Options::default()).unwrap();
        for tuned in [
            tuner.best_constant(&goal(100)).unwrap(),
            tuner.best_polynomial(&goal(100)).unwrap(),
        ] {
            assert!((8e-4..1e-3).contains(&tuned.schedule.largest_step()));
            assert!(tuned.at_limit && tuned.heavy_tails);
        }
    }
}

/// The loss of 5% is several times what the noise of 2,048 shared paths causes. An interval
/// stretched to twice its width misses about once in 10,000.
#[test]
fn a_simulated_search_comes_close_to_the_exact_one() {
    let lsa = with_loss(random_td(2, 8, 3));
    let model = model(&lsa);
    let (exact, limits) = (tuner(&lsa, &model), limits(mean_square(&model).unwrap()));
    let simulated = Tuner::new(&lsa, None, limits, Options::default()).unwrap();
    let goal = Goal {
        loss: Loss::Prediction,
        ..goal(1000)
    };
    for search in [Tuner::best_constant, Tuner::best_polynomial] {
        let (tuned, best) = (
            search(&simulated, &goal).unwrap(),
            search(&exact, &goal).unwrap(),
        );
        let truth = last(&model, &tuned.schedule, goal.steps)
            .loss
            .unwrap()
            .total;
        assert!(
            (0.995..1.05).contains(&(truth / best.error.value())),
            "{tuned:?} against {best:?}"
        );
        let TunedError::Simulated(estimate) = tuned.error else {
            panic!("no model was given")
        };
        assert!((estimate.value - truth).abs() < estimate.upper - estimate.lower);
    }
}

#[test]
fn the_budget_chooses_the_method() {
    let lsa = random_td(3, 300, 20);
    let model = model(&lsa);
    let heard = Mutex::new(Vec::new());
    let progress = |done: f64| heard.lock().unwrap().push(done);
    let search = |seconds: f64| {
        let options = Options {
            budget: seconds * WORK_PER_SECOND,
            progress: Some(&progress),
            ..Options::default()
        };
        Tuner::new(&lsa, Some(&model), limits(0.3), options)
            .unwrap()
            .best_constant(&goal(2000))
    };
    assert!(matches!(
        search(0.1).unwrap().error,
        TunedError::Simulated(_)
    ));
    assert!(matches!(search(1e-6), Err(Error::TooCostly { .. })));
    let heard = heard.into_inner().unwrap();
    assert!(
        heard.len() > 2
            && heard.iter().all(|done| (0.0..=1.0).contains(done))
            && heard.last() == Some(&1.0)
    );
}

#[test]
fn one_and_two_threads_give_the_same_result() {
    let lsa = random_td(4, 10, 3);
    let model = model(&lsa);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| tuner(&lsa, &model).best_polynomial(&goal(5000)).unwrap())
    };
    assert_eq!(on(1), on(2));
}

#[test]
fn impossible_goals_are_refused() {
    let lsa = random_dense(1, 3, 2);
    let model = model(&lsa);
    let tuner = tuner(&lsa, &model);
    assert!(matches!(
        tuner.best_constant(&goal(0)),
        Err(Error::OutOfRange { .. })
    ));
    assert!(matches!(
        tuner.best_constant(&Goal {
            loss: Loss::Prediction,
            ..goal(10)
        }),
        Err(Error::NoPredictionLoss)
    ));
    assert!(
        tuner
            .fewest_steps(Loss::Parameter, Iterate::Last, f64::NAN, 10)
            .is_err()
    );
    assert!(Tuner::new(&lsa, None, limits(0.0), Options::default()).is_err());
}
