//! The kernels' logic gives the processor's numbers.

use surestep_gpu::Gpu;
use surestep_gpu_check::{self as check, Case, disagreement};

use crate::device::Host;

fn assert_agree(cases: anyhow::Result<Vec<Case>>) {
    let gpu = Gpu::on(Host::new());
    let cases = cases.unwrap();
    let faults = cases
        .iter()
        .filter_map(|case| disagreement(&gpu, case, 5..8).err());
    let faults: Vec<String> = faults.map(|fault| format!("{fault:#}")).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs a C++ compiler"]
fn plain_td_agrees() {
    assert_agree(check::plain_td());
}

#[test]
#[ignore = "needs a C++ compiler"]
fn plain_filters_agree() {
    assert_agree(check::plain_filters());
}

#[test]
#[ignore = "needs a C++ compiler"]
fn built_in_rules_for_td_agree() {
    assert_agree(check::built_in_td());
}

#[test]
#[ignore = "needs a C++ compiler"]
fn built_in_rules_for_filters_agree() {
    assert_agree(check::built_in_filters());
}

#[test]
#[ignore = "needs a C++ compiler"]
fn random_rules_agree() {
    assert_agree(check::random_rules(0..30));
}
