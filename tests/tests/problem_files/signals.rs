//! Filters on series, recordings and Gaussian models.

use approx::assert_relative_eq;
use surestep_predict::Predictor;
use surestep_problem::Problem;

use crate::folder::{
    Folder, assert_close, assert_note, mean_square_limit, model, problem, theta_star, wav,
};

pub const SERIES: &str = "[lms]\nseries = 's.csv'\ninput = 'x'\ntaps = 1\n";
pub const SOUND: &str = "[lms]\nseries = 's.WAV'\ntaps = 1\n";

fn alternating() -> Problem {
    problem(SOUND)
        .with("s.WAV", wav(1, 16, false, &[10000i16, -10000].repeat(50)))
        .load()
}

#[test]
fn a_wav_file_is_scaled_and_says_so() {
    let problem = alternating();
    assert_close(theta_star(&problem), &[-1.0], 1e-14);
    assert_note(&problem, "divided by 32768");
    assert_relative_eq!(
        mean_square_limit(&problem),
        21.47483648,
        max_relative = 1e-6
    );
    assert_close(
        &[problem.solution().unwrap().filter().unwrap().rules().trace],
        &[21.47483648],
        1e-12,
    );
}

#[test]
fn channels_must_be_chosen() {
    let stereo = |keys: &str| {
        problem(&format!("{SOUND}{keys}"))
            .with("s.WAV", wav(2, 16, false, &[100i16, 300, -20, -60]))
    };
    assert_close(
        theta_star(&stereo("input = 'left'\ndesired = 'right'").load()),
        &[3.0],
        1e-14,
    );
    assert_close(
        theta_star(&stereo("input = 1\ndesired = 0").load()),
        &[1.0 / 3.0],
        1e-14,
    );
    stereo("").refuses("problem.toml:1", "needs the key `input`");
    stereo("input = 2").refuses("problem.toml:4", "no channel 2");
}

#[test]
fn a_broken_recording_is_refused() {
    let whole = wav(1, 16, false, &[1i16; 100]);
    problem(SOUND)
        .with("s.WAV", &whole[..100])
        .refuses("s.WAV", "not a whole WAV file");
    problem(SOUND)
        .with("s.WAV", wav(1, 32, true, &[0.5, f32::NAN]))
        .refuses("s.WAV", "[1, 0] must be a finite");
}

#[test]
fn weights_are_listed_newest_first() {
    let x = |n: u32| f64::from(n * n % 11) - 4.0;
    let rows: String = (1..60)
        .map(|n| format!("{},{}\n", x(n), x(n) + 0.5 * x(n - 1)))
        .collect();
    let settings = SERIES.replace("taps = 1", "taps = 2\ndesired = 'echo'");
    let problem = problem(&settings)
        .with("s.csv", format!("x,echo\n{rows}"))
        .load();
    assert_close(theta_star(&problem), &[1.0, 0.5], 1e-13);
    assert_eq!(problem.labels, ["x[n]", "x[n-1]"]);
    assert_note(&problem, "newest sample first");
}

#[test]
fn the_sign_of_ar_is_that_of_the_recursion() {
    let problem = problem("[lms]\nar = [0.99]\ntaps = 1").load();
    assert_close(theta_star(&problem), &[0.99], 1e-12);
    assert_eq!(problem.labels, ["x[n-1]"]);
}

pub const EQUALISER: &str =
    "[lms]\ntaps = 2\nchannel = [0.0, 2.0]\nnoise_variance = 1\ndesired_delay = 2\nsymbols = ";

/// The second tap sees twice the desired symbol, plus noise.
#[test]
fn an_equaliser_takes_its_symbols_by_name_or_as_a_list() {
    for (symbols, power) in [
        ("'bpsk'", 1.0),
        ("'BPSK'", 1.0),
        ("[-3, -1, 1, 3]", 5.0),
        ("'s.csv'", 4.0),
    ] {
        let problem = problem(&format!("{EQUALISER}{symbols}"))
            .with("s.csv", "-2\n2")
            .load();
        assert_close(
            theta_star(&problem),
            &[0.0, 2.0 * power / (4.0 * power + 1.0)],
            1e-14,
        );
        assert_eq!(problem.labels, ["x[n+2]", "x[n+1]"]);
    }
    for (symbols, cause) in [
        ("'morse'", "a list of numbers"),
        ("[1, 'one']", "a complex one such as"),
    ] {
        problem(&format!("{EQUALISER}{symbols}")).refuses("problem.toml:6", cause);
    }
    problem("[lms]\ntaps = 2\nsymbols = 'bpsk'")
        .refuses("problem.toml:1", "needs the key `channel`");
}

#[test]
fn a_model_takes_delays_and_drift() {
    let system = |keys: &str| {
        problem(&format!(
            "[lms]\nar = [0.5]\ntaps = 3\nresponse = [1, 2]\n{keys}"
        ))
    };
    assert_eq!(
        theta_star(&system("desired_delay = 3\ninput_delay = 2").load()),
        [0.0, 1.0, 2.0]
    );
    assert_note(&system("drift_variance = 1e-6").load(), "drifts");
    system("drift_variance = 1e-6\ndesired_delay = 2")
        .refuses("problem.toml:1", "reach all of the response");
    system("intercept = true").refuses("problem.toml:5", "only to a recording");
    problem("[lms]\nar = []\ntaps = 1\ndrift_variance = 1")
        .refuses("problem.toml:4", "only with `response`");
}

#[test]
fn center_subtracts_the_mean() {
    let folder = problem(&format!("{SERIES}center = true")).with("s.csv", "x\n11\n9\n11\n9");
    assert_close(theta_star(&folder.load()), &[-1.0], 1e-14);
}

#[test]
fn a_blank_line_that_cannot_be_a_sample_is_no_gap() {
    for text in ["t,x\n1,2\n\n2,6", "t,x\n1,2\n,\n2,6", "x\n\n2\n6\n\n\n"] {
        assert_close(
            theta_star(&problem(SERIES).with("s.csv", text).load()),
            &[3.0],
            1e-14,
        );
    }
}

#[test]
fn a_row_of_totals_is_not_a_sample() {
    problem(SERIES)
        .with("s.csv", "year,x\n1,2\n2,6\nTotal,8\n")
        .refuses("s.csv:4", "summary");
}

#[test]
fn wrong_filters_are_refused() {
    problem(SERIES)
        .with("s.csv", "x\n1")
        .refuses("s.csv", "needs at least 2");
    problem(SERIES)
        .with("s.csv", "x\n0\n0\n0")
        .refuses("s.csv", "zero");
    problem("[lms]\ntaps = 1\nar = [1.0]").refuses("problem.toml:3", "");
    problem("[lms]\ntaps = 1\nar = []\nepsilon = 0.1")
        .refuses("problem.toml:4", "only with `normalized = true`");
    problem("[lms]\ntaps = 1000000\nar = []").refuses("problem.toml:2", "past the limit of 4096");
}

#[test]
fn a_single_column_needs_no_name() {
    let unnamed = |text: &str| problem("[lms]\nseries = 's.csv'\ntaps = 1").with("s.csv", text);
    for text in [
        "2\n6",
        "\n2.0e+00\r\n6.0e+00\r\n",
        "volts\n2\n6",
        ",volts\n0,2\n1,6",
        ",0\n0,2\n1,6",
        ";volts\n0;2,0\n1;6,0",
        "volts\n0,5\n1,5",
        "Run 7, May 2020\n\nch1\n2\n6",
        "# Monday\n# room 4\nvolts\n2\n6",
        "volts\nmV\n2\n6",
    ] {
        assert_close(theta_star(&unnamed(text).load()), &[3.0], 1e-14);
    }
    unnamed("t,x\n0,2\n1,6").refuses("problem.toml:1", "needs the key `input`");
    unnamed("t;x\n0;2\n1;6").refuses("problem.toml:1", "names: `t`, `x`");
    unnamed("volts\nabout 1.5\n2\n6").refuses("s.csv:2", "about 1.5");
    for text in ["nan\n2\n6", "Title\nvolts\nNaN\n2\n6"] {
        assert_note(&unnamed(text).load(), "miss a sample: 1 of 2");
    }
}

#[test]
fn the_name_that_pandas_gives_a_column_is_not_read_as_a_sample() {
    let settings = "[lms]\nseries = 's.csv'\ntaps = 1\n";
    let folder = problem(settings).with("s.csv", "0\n2.0\n6.0");
    folder.refuses("s.csv:1", "pandas");
    let named = folder.with("problem.toml", format!("{settings}input = '0'"));
    assert_eq!(named.load().data().observations().unwrap(), 1);
    let sample = problem(settings).with("s.csv", "0.0\n2.0\n6.0");
    assert_eq!(sample.load().data().observations().unwrap(), 2);
}

#[test]
fn a_gap_is_found_at_the_edge_of_a_chunk() {
    let chunk = 1 << 20;
    for before in [chunk / 2 - 2, chunk / 2 - 1] {
        let text = format!("x\n{}\n1\n", "1\n".repeat(before));
        assert_note(
            &problem(SERIES).with("s.csv", text).load(),
            "miss a sample: 2 of",
        );
    }
}

fn with_block(folder: &Folder, block: f64) -> Problem {
    let text = folder
        .text("problem.toml")
        .replace("taps", &format!("block = {block}\ntaps"));
    std::fs::write(folder.path().join("blocks.toml"), text).unwrap();
    surestep_files::Problem::load(folder.path().join("blocks.toml"))
        .unwrap()
        .contents
}

#[test]
fn independent_sunspot_windows_overstate_the_limit() {
    let folder = Folder::example("sunspots");
    assert_relative_eq!(
        mean_square_limit(&with_block(&folder, 1.0)),
        3.4e-5,
        epsilon = 0.05e-5
    );
    assert_relative_eq!(mean_square_limit(&folder.load()), 2.1e-5, epsilon = 0.05e-5);
}

#[test]
fn a_stable_nlms_step_can_still_have_a_huge_error() {
    let keys = "desired = 'd'\nnormalized = true\nepsilon = 0\nblock = 1";
    let series = "x,d\n1,0.01\n1,-0.01\n0.001,0.01\n0.001,-0.01";
    let problem = problem(&format!("{SERIES}{keys}"))
        .with("s.csv", series)
        .load();
    assert_relative_eq!(mean_square_limit(&problem), 2.0, max_relative = 1e-6);
    let stationary = Predictor::new(&model(&problem))
        .unwrap()
        .stationary(0.5)
        .unwrap()
        .unwrap();
    assert_relative_eq!(stationary.mse, 16.667, epsilon = 5e-4);
}

/// The exact mean-square limit of two taps on noise with one loud passage, and its estimate.
fn limits_with_a_burst(burst: std::ops::Range<usize>, loudness: f64) -> (f64, [f64; 3]) {
    use rand::RngExt;
    use surestep_limits::{Finder, Method, Wanted};
    use surestep_moments::limits::mean_square_near;

    let rng = &mut surestep_markov::stream(7, 0);
    let gain = |n| if burst.contains(&n) { loudness } else { 1.0 };
    let samples: Vec<f32> = (0..30_000)
        .map(|n| (gain(n) * rng.random_range(-0.1..0.1)) as f32)
        .collect();
    let folder = problem("[lms]\nseries = 's.wav'\ntaps = 2\nblock = 170");
    let lsa = folder
        .with("s.wav", wav(1, 32, true, &samples))
        .load()
        .lsa()
        .unwrap()
        .clone();
    let finder = Finder::new(&lsa).wanted(Wanted::MEAN_SQUARE);
    let found = finder.without_solves().seconds(1.0).find().unwrap();
    let found = found.mean_square.unwrap();
    assert_eq!(found.method(), Method::Estimate);
    let exact = mean_square_near(&lsa.edge_model(30_000).unwrap(), found.value()).unwrap();
    (exact, [found.lower.step, found.value(), found.upper_step()])
}

#[test]
fn an_estimated_limit_sees_one_loud_passage_of_a_long_recording() {
    for (burst, loudness) in [(9000..9100, 8.0), (500..510, 9.0)] {
        let (exact, [lower, value, upper]) = limits_with_a_burst(burst, loudness);
        assert!(lower < exact && exact < upper, "{lower} {exact} {upper}");
        assert!((value / exact - 1.0).abs() < 0.1, "{value} {exact}");
    }
}
