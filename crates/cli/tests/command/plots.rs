//! The SVG of `surestep_report::plot`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use surestep_report::plot::{Axis, Plot, Series};

/// The data of the first path of this class.
fn path<'a>(svg: &'a str, class: &str) -> &'a str {
    let (_, rest) = svg.split_once(&format!("<path class=\"{class}\"")).unwrap();
    rest.split_once(" d=\"")
        .unwrap()
        .1
        .split('"')
        .next()
        .unwrap()
}

#[test]
fn a_power_law_lies_on_its_guide() {
    let plot = Plot::new(
        "",
        Axis::log("").range(1.0, 1e4),
        Axis::log("").range(0.01, 1.0),
    )
    .series(Series::line("", [(1.0, 1.0), (1e4, 0.01)]))
    .guide("", -0.5, (100.0, 0.1));
    let svg = plot.svg().replace("-0.0", "0.0");
    assert_eq!(path(&svg, "line"), path(&svg, "rule"));
    assert!(
        [">1<", ">100<", ">10000<", ">0.01<"]
            .iter()
            .all(|tick| svg.contains(tick))
    );
}

#[test]
fn what_an_axis_cannot_show_leaves_a_gap_and_text_is_escaped() {
    let points = [1.0, 2.0, 0.0, 3.0, f64::NAN, 4.0]
        .into_iter()
        .enumerate()
        .map(|(x, y)| (x as f64, y));
    let svg = Plot::new("<b>", Axis::linear("<b>"), Axis::log("<b>"))
        .series(Series::line("<b>", points))
        .limit("<b>", 1.0)
        .svg();
    assert_eq!(path(&svg, "line").matches('M').count(), 3);
    assert!(!svg.contains("<b>") && svg.contains("&lt;b&gt;"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_numbers_give_finite_coordinates(points in prop::collection::vec([prop::num::f64::ANY; 3], 0..4), log: bool) {
        let axis = || if log { Axis::log("") } else { Axis::linear("") };
        let ranges = points.iter().map(|&point| point.into());
        let series = Series::dots("", points.iter().map(|&[x, y, _]| (x, y))).band(ranges.clone()).intervals(ranges);
        let svg = Plot::new("", axis(), axis()).series(series).svg();
        prop_assert!(!svg.contains("NaN") && !svg.contains("inf") && svg.len() < 10_000, "{}", svg);
    }
}
