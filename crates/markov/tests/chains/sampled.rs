//! Sampled evidence about a drift. Each check has a false-alarm rate of 0.1%.

use rand::RngExt;
use surestep_markov::{
    Basis, Drift, DriftEvidence, DriftVerdict, Error, GaussianAutoregression, IndependentDraws,
    Rng, SmallSet,
};

fn evidence(rate: f64) -> DriftEvidence {
    let kernel = GaussianAutoregression::scalar(0.5, 1.0).unwrap();
    let proved = *kernel.certificate(0.05, 0.4).unwrap().drift();
    let drift = Drift::new(rate, proved.bound(), 1.0, proved.level()).unwrap();
    let states = [0.0, 2.0, 8.0, 15.0].map(|x| vec![x]);
    DriftEvidence::sample(
        &kernel,
        |x| 1.0 + 0.05 * x[0] * x[0],
        drift,
        &states,
        20_000,
        1,
    )
    .unwrap()
}

#[test]
fn a_true_drift_is_supported_but_not_proved() {
    let evidence = evidence(0.4);
    assert_eq!(evidence.verdict(), DriftVerdict::Supported);
    let exact = 1.0 - 0.5 * 0.9f64.ln() + 0.05 * 7.5 * 7.5 / 0.9 - 0.6 * 12.25;
    let estimate = evidence.estimates()[3];
    assert!(
        estimate.lower < exact && exact < estimate.upper && estimate.upper - estimate.lower < 0.1
    );
    assert_eq!(
        evidence
            .assume(|_| SmallSet::new(5.0, 0.1))
            .unwrap()
            .basis(),
        Basis::Assumed
    );
}

#[test]
fn a_rate_past_its_limit_is_refuted_and_cannot_be_assumed() {
    let evidence = evidence(0.73);
    assert_eq!(evidence.verdict(), DriftVerdict::Refuted(2));
    assert!(matches!(
        evidence.assume(|_| SmallSet::new(5.0, 0.1)),
        Err(Error::DriftFails { state: 2, .. })
    ));
}

#[test]
fn an_infinite_mean_is_never_supported() {
    let kernel = IndependentDraws::new(|rng: &mut Rng| rng.random::<f64>().powi(-2));
    let drift = Drift::new(0.5, 1e30.into(), 1.0, 100.0).unwrap();
    let evidence =
        DriftEvidence::sample(&kernel, |x| 1.0 + x.ln(), drift, &[1.0], 20_000, 1).unwrap();
    assert_eq!(evidence.verdict(), DriftVerdict::HeavyTail(0));
    assert!(DriftEvidence::sample(&kernel, |_| f64::NAN, drift, &[1.0], 20_000, 1).is_err());
}
