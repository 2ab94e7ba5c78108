//! The searches for a step, a schedule and a horizon, on models.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use approx::assert_relative_eq;
use surestep_analysis::{Analysis, Effort, Error, Request};
use surestep_answer::{Iterate, Judge, Loss, Stage, Step};
use surestep_fixtures::problems::{constant, polynomial, with_loss};
use surestep_fixtures::{dense, model, random_dense, random_td, td};
use surestep_linalg::Matrix;
use surestep_predict::{Point, Predictor};
use surestep_problem::Problem;
use surestep_sa::source::RankOneChain;
use surestep_sa::{EdgeModel, FeatureTable, Lsa, Schedule, Source, TraceRule};

use crate::{analyzed, budget, tuned};

fn last(model: &EdgeModel, schedule: &Schedule, steps: u64) -> Point {
    let predictor = Predictor::new(model).unwrap();
    predictor
        .errors(schedule, steps, &Default::default())
        .unwrap()
        .last
}

/// The same recursion behind a source that shows no tables, so that it can only be simulated.
fn opaque(lsa: &Lsa) -> Problem {
    let source = Source::Custom(lsa.source().sampler());
    let hidden = Lsa::with_means(
        source,
        Some(lsa.theta0().to_vec()),
        lsa.mean_matrix().unwrap(),
        lsa.mean_vector().to_vec(),
        lsa.span().clone(),
    );
    let loss = lsa.prediction_loss().cloned();
    Problem::from_lsa(
        loss.into_iter()
            .try_fold(hidden.unwrap(), Lsa::with_prediction_loss)
            .unwrap(),
    )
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
    let problem = Problem::from_lsa(lsa);
    for steps in [1, 10, 1000, 1_000_000_000] {
        let tuning = analyzed(&problem, budget(steps));
        assert!(tuning.judged_by == Some(Judge::Exact) && !tuning.outcome.at_limit);
        assert_relative_eq!(
            tuning.outcome.error.unwrap(),
            least(|step| error(step, steps)),
            max_relative = 1e-3,
            epsilon = 0.0
        );
    }
}

#[test]
fn no_schedule_of_a_running_mean_does_much_better_than_one_over_n() {
    let (lsa, _) = running_mean();
    let variance = ((1.0 - 3f64.cos()) / 2.0).powi(2);
    let schedule = tuned(&Problem::from_lsa(lsa), budget(1000), None)
        .schedule
        .unwrap();
    assert_relative_eq!(
        schedule.outcome.error.unwrap(),
        variance / 1000.0,
        max_relative = 0.01
    );
}

#[test]
fn the_fewest_steps_of_a_running_mean() {
    let (lsa, error) = running_mean();
    let problem = Problem::from_lsa(lsa);
    let fewest = |target| tuned(&problem, budget(10), Some(target)).target.unwrap();
    for target in [0.2, 1e-3, 1e-7] {
        let found = fewest(target);
        let (Some(steps), Some(Step::Constant(step))) = (found.steps, found.step) else {
            panic!("{target} was not reached")
        };
        assert!(error(step, steps) <= target * (1.0 + 1e-6));
        assert!(least(|step| error(step, (0.99 * steps as f64) as u64)) > target);
    }
    assert_eq!(fewest(5.0).steps, Some(1));
    assert_eq!(fewest(1e-30).steps, None);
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
    let request = Request {
        iterate: Iterate::Averaged,
        ..budget(200)
    };
    let found = analyzed(&Problem::from_lsa(lsa), request)
        .outcome
        .error
        .unwrap();
    assert!(found <= 1.01 * grid.into_iter().fold(f64::INFINITY, f64::min));
}

/// `Ā` is 1, but for a state that it `enters` rarely, where it is 100 and the chain stays with
/// the chance 0.9. The limit is then about (1 + 0.9^−½)/100.
fn rare_trouble(enters: f64) -> Lsa {
    let rows = [
        vec![0.5, 0.5 - enters, enters],
        vec![0.5, 0.5, 0.0],
        vec![0.1, 0.0, 0.9],
    ];
    dense(
        &rows,
        [1.0, 1.0, 100.0]
            .map(|value| Matrix::full(1, 1, value))
            .into(),
        Some(0),
    )
}

#[test]
fn a_step_past_the_limit_is_marked_and_comes_with_its_risk_and_the_stable_step() {
    let lsa = rare_trouble(1e-12);
    let limit = (1.0 + 0.9f64.powf(-0.5)) / 100.0;
    let tuning = analyzed(&Problem::from_lsa(lsa), budget(20));
    // Without the rare state this is the running mean, but for where it starts.
    assert!((0.08..0.2).contains(&tuning.step), "{tuning:?}");
    assert!(tuning.outcome.past_limit && tuning.outcome.heavy_tails && !tuning.outcome.at_limit);
    assert!(
        (0.9 * limit..limit).contains(&tuning.stable_step.unwrap()),
        "{tuning:?}"
    );
    // The thousand runs are rounded up to whole batches of sixteen.
    let none_in_1008 = 1.0 - 0.05f64.powf(1.0 / 1008.0);
    assert_relative_eq!(
        tuning.outcome.risk.unwrap(),
        none_in_1008,
        max_relative = 1e-9
    );
}

#[test]
fn the_limit_holds_the_step_back_where_runs_burst_past_it() {
    let lsa = rare_trouble(0.01);
    let limit = surestep_moments::limits::mean_square(&model(&lsa)).unwrap();
    let tuning = tuned(&Problem::from_lsa(lsa), budget(20), None);
    let schedule = tuning.schedule.unwrap();
    assert!((0.7 * limit..limit).contains(&tuning.step), "{tuning:?}");
    assert!(schedule.scale / (1.0 + schedule.offset).powf(schedule.power) < limit);
    assert!(
        !tuning.outcome.past_limit && tuning.outcome.risk.is_none() && tuning.stable_step.is_none()
    );
}

/// The loss of 5% is several times what the noise of the shared paths causes. An interval stretched to
/// twice its width misses about once in 10,000.
#[test]
fn a_simulated_search_comes_close_to_the_exact_one() {
    let lsa = with_loss(random_td(2, 8, 3));
    let model = model(&lsa);
    let simulated = tuned(&opaque(&lsa), budget(1000), None);
    let exact = tuned(&Problem::from_lsa(lsa), budget(1000), None);
    assert_eq!(
        [simulated.judged_by, exact.judged_by],
        [Some(Judge::Simulation), Some(Judge::Exact)]
    );
    let found = simulated.schedule.unwrap();
    let pairs = [
        (constant(simulated.step), simulated.outcome, exact.outcome),
        (
            polynomial(found.scale, found.offset, found.power),
            found.outcome,
            exact.schedule.unwrap().outcome,
        ),
    ];
    for (schedule, outcome, best) in pairs {
        let truth = last(&model, &schedule, 1000).loss.unwrap().total;
        assert!(
            (0.995..1.05).contains(&(truth / best.error.unwrap())),
            "{outcome:?} against {best:?}"
        );
        let [lower, upper] = outcome.error_interval.unwrap();
        assert!((outcome.error.unwrap() - truth).abs() < upper - lower);
    }
}

#[test]
fn the_effort_chooses_the_method() {
    let problem = Problem::from_lsa(random_td(3, 300, 20));
    let judge = |effort| {
        analyzed(
            &problem,
            Request {
                effort,
                replicas: Some(2),
                ..budget(2000)
            },
        )
        .judged_by
    };
    assert_eq!(
        [Effort::Quick, Effort::Thorough].map(judge),
        [Some(Judge::Simulation), Some(Judge::Exact)]
    );
}

#[test]
fn progress_is_heard_and_a_cancelled_analysis_gives_no_answer() {
    let problem = opaque(&random_td(4, 10, 3));
    let heard = Mutex::new(Vec::new());
    let flag = AtomicBool::new(false);
    let progress = |stage: Stage, share: f64| {
        heard.lock().unwrap().push((stage, share));
        flag.fetch_or(stage == Stage::Search && share > 0.0, Ordering::Relaxed);
    };
    let request = Request {
        effort: Effort::Quick,
        ..budget(100_000)
    };
    let answer = Analysis::new(&problem, request)
        .with_progress(&progress)
        .with_cancel(&flag)
        .analyze();
    assert!(matches!(answer, Err(Error::Cancelled)));
    let heard = heard.into_inner().unwrap();
    assert!(
        heard
            .iter()
            .all(|(stage, share)| (0.0..=1.0).contains(share) && *stage != Stage::Simulation)
    );
}

#[test]
fn one_and_two_threads_give_the_same_result() {
    let lsa = random_td(4, 10, 3);
    for problem in [opaque(&lsa), Problem::from_lsa(lsa)] {
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap();
            let tuning = pool.install(|| {
                tuned(
                    &problem,
                    Request {
                        effort: Effort::Quick,
                        ..budget(500)
                    },
                    None,
                )
            });
            (tuning.step, tuning.outcome, tuning.schedule)
        };
        assert_eq!(on(1), on(2));
    }
}

#[test]
fn impossible_goals_are_refused() {
    let problem = Problem::from_lsa(random_dense(1, 3, 2));
    let tune = |request, target| Analysis::new(&problem, request).tune(target).unwrap_err();
    assert!(tune(budget(0), None).is_bad_input());
    assert!(tune(budget(10), Some(f64::NAN)).is_bad_input());
    let request = Request {
        loss: Some(Loss::Prediction),
        ..budget(10)
    };
    assert!(matches!(tune(request, None), Error::NothingPredicted));
}

/// With no rewards, the steps from 0.3 to 1.32 all end at 0, and 1.32 first grows by 1e10.
#[test]
fn a_tie_below_rounding_goes_to_a_step_that_does_not_first_grow() {
    let states = 20;
    let ahead = (0..states).map(|x| (x, Some(x + 1).filter(|&to| to < states), 0.9));
    let back = (0..states).map(|x: usize| (x, Some(x.saturating_sub(1)), 0.1));
    let moves: Vec<_> = ahead.chain(back).collect();
    let features = FeatureTable::one_hot(states);
    let rewarded = td(&moves, features.clone(), 1.0, TraceRule::NONE);
    let Source::RankOne(data) = rewarded.source() else {
        panic!("TD has updates of rank one");
    };
    let mut edges = data.edges().to_vec();
    edges.iter_mut().for_each(|edge| edge.reward = 0.0);
    let source = RankOneChain::new(data.chain().clone(), edges, features, 1.0, TraceRule::NONE);
    let lsa = Lsa::finite(source.unwrap(), Some(vec![1.0; states])).unwrap();
    let step = analyzed(&Problem::from_lsa(lsa.clone()), budget(10_000)).step;
    let model = model(&lsa);
    for (steps, most) in [(200, 20.0), (500, 1.0), (10_000, 1e-20)] {
        let error = last(&model, &constant(step), steps).mse;
        assert!(error < most, "{step} has the error {error} at {steps}");
    }
}
