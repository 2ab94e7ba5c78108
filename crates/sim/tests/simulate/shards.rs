use std::ops::Range;

use surestep_linalg::identity;
use surestep_markov::{Distribution, GaussianAutoregression, Target};
use surestep_sa::{Lsa, Source, Span};
use surestep_sim::{MergeError, Samples, Simulation};

use crate::{constant, scalar, tabular};

fn shard(seed: u64, replicas: Range<usize>) -> Samples {
    let rows = [
        (0, Target::State(1), 0.7, 1.0),
        (0, Target::State(0), 0.3, 0.0),
        (1, Target::Restart(0), 0.2, -2.0),
        (1, Target::State(0), 0.8, 0.5),
    ];
    let lsa = tabular(2, &rows, Distribution::uniform(2));
    Simulation::new(&lsa, [constant(0.1), constant(9.0)].concat(), 999)
        .seed(seed)
        .replicas(replicas)
        .run()
        .unwrap()
}

#[test]
fn threads_do_not_change_a_bit_and_the_seed_does() {
    let on = |threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| shard(1, 0..101))
    };
    assert_eq!(on(1), on(2));
    assert_eq!(on(1), on(7));
    assert_ne!(on(1).summaries()[0], shard(2, 0..101).summaries()[0]);
}

#[test]
fn stored_shards_merge_into_the_whole_run_overflows_included() {
    let stored =
        [40..101, 0..1, 1..40].map(|replicas| serde_json::to_string(&shard(1, replicas)).unwrap());
    let merged = Samples::merge(
        stored
            .iter()
            .map(|text| serde_json::from_str(text).unwrap())
            .collect(),
    )
    .unwrap();
    assert_eq!(merged, shard(1, 0..101));
    assert_eq!(merged.summaries()[1].error.mean, f64::INFINITY);
}

#[test]
fn shards_that_do_not_fit_together_are_refused() {
    let with_first = |other| Samples::merge(vec![shard(1, 0..4), other]);
    assert_eq!(with_first(shard(1, 6..8)), Err(MergeError::Missing(4..6)));
    assert_eq!(with_first(shard(1, 2..8)), Err(MergeError::Repeated(2..4)));
    assert_eq!(
        with_first(shard(2, 4..8)),
        Err(MergeError::OtherRun {
            replicas: 4..8,
            what: "seed"
        })
    );
    assert_eq!(Samples::merge(Vec::new()), Err(MergeError::Empty));
}

/// Shards are stored, so this text must stay readable.
#[test]
fn the_stored_form_is_fixed_and_checked() {
    let text = r#"{"run":{"seed":0,"schedules":1,"checkpoints":[1],"prediction_loss":false,"divergence_threshold":1000000000000.0},"replicas":{"start":5,"end":6},"values":[0.25,0.25]}"#;
    let lsa = scalar(0.5, [1.0; 2], [0.0; 2], 1.0);
    let samples = Simulation::new(&lsa, constant(0.5), 1)
        .replicas(5..6)
        .run()
        .unwrap();
    assert_eq!(serde_json::to_string(&samples).unwrap(), text);
    let error = serde_json::from_str::<Samples>(&text.replace("0.25,", "")).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("hold 1 values, but should hold 2"),
        "{error}"
    );
}

/// Several replicas move in lanes, and one alone follows its plain path.
#[test]
fn a_users_own_kernel_gives_the_same_bits_alone_and_together() {
    for d in [1, 4, 6, 15, 31] {
        let kernel = GaussianAutoregression::scalar(0.6, 0.64).unwrap();
        let source = Source::from_kernel(
            kernel,
            d,
            |_| vec![0.0],
            move |x, mut a, b| {
                (0..d).for_each(|i| a[(i, i)] = 1.0);
                // Other entries are written at each step, and must not linger.
                let at = (x[0].abs() * 1e3) as usize;
                (a[(at % d, at / d % d)], b[at / 3 % d]) = (x[0], 1.0);
            },
        );
        let lsa = Lsa::with_means(source, None, identity(d), vec![0.0; d], Span::full(d)).unwrap();
        let run = |replicas| {
            let plan = Simulation::new(&lsa, [constant(0.1), constant(0.3)].concat(), 77);
            plan.replicas(replicas).run().unwrap()
        };
        let alone = (0..21).map(|replica| run(replica..replica + 1));
        assert_eq!(Samples::merge(alone.collect()).unwrap(), run(0..21));
    }
}
