//! Problems whose instability is too rare for a simulation to meet.

use approx::assert_relative_eq;

use crate::support::{Folder, flowed, number};

fn with_full_trace(transitions: &str, features: &str) -> Folder {
    let folder = Folder::new();
    let header = "from,to,probability,reward,weight";
    folder.write("t.csv", format!("{header}\n{transitions}"));
    folder.write("f.csv", format!("state,f,g\n{features}"));
    let problem = "[td]\ntransitions = 't.csv'\nfeatures = 'f.csv'\ndiscount = 0.9\nlambda = 0.6\n";
    folder.write("td.toml", problem);
    folder
}

#[test]
fn a_trace_that_grows_around_a_cycle_is_named_as_the_cause() {
    let transitions = "a,a,0.25,1,3.25\na,b,0.75,0,0.25\nb,a,1,0,1\n";
    let text = flowed(&with_full_trace(transitions, "a,1,0\nb,0,1\n").text("analyze td.toml"));
    let cause =
        "No step is stable for ever: the importance ratios multiply the full trace by 1.755";
    assert!(text.contains(cause), "{text}");
    assert!(!text.contains("average update"), "{text}");
}

#[test]
fn the_limit_allows_for_a_feature_that_is_hardly_ever_on() {
    // A visit to b multiplies its weight by 1 − 100α, so the limit is 0.02.
    let transitions = "a,a,0.999999999,1,1\na,b,1e-9,0,1\nb,a,1,0,1\n";
    let result =
        with_full_trace(transitions, "a,1,0\nb,0,10\n").json("analyze td.toml --steps 100");
    assert!((0.001..0.021).contains(&number(&result, "/limits/mean_square/value")));
    assert!(number(&result, "/limits/mean_square/lower") <= 0.02 * (1.0 + 1e-6));
    // No run of this length meets b, so a larger step is better, and must say that it is past the limit.
    assert_eq!(
        number(&result, "/tuning/step") > 0.02,
        result["tuning"]["past_limit"]
    );
    assert!(number(&result, "/tuning/stable_step") < 0.02);
}

#[test]
fn a_frozen_direction_that_is_read_has_a_far_prediction_and_a_narrower_proof() {
    // The first step leaves the second weight at 0.1 or 0, and the first one then follows it.
    let problem = "[lsa]\ntransition = [[0, 0.5, 0.5], [0, 0, 1], [0, 0, 1]]\nstart = 0\n\
        a = [[[0, 0], [0, 0]], [[0, 0], [0, 1]], [[1, -1], [0, 0]]]\nb = [[0, 0], [0, 1], [0, 0]]\n";
    let folder = Folder::new();
    folder.write("frozen.toml", problem);
    let result = folder.json("predict frozen.toml --step 0.1 --steps 1e9");
    assert_eq!(result["prediction"]["method"], "exact");
    assert_relative_eq!(
        number(&result, "/prediction/mse"),
        0.005,
        max_relative = 1e-6
    );

    let result = folder.json("limits frozen.toml --step 0.1");
    assert_eq!(result["limits"]["mean_square"]["method"], "proved");
    assert!(result["certificate"]["error_bound"].is_null());
    let notes = result["notes"].to_string();
    assert!(
        notes.contains("runs that agree in those directions"),
        "{notes}"
    );
    assert!(notes.contains("There is no error bound"), "{notes}");
    folder.text("analyze frozen.toml --steps 1e9");
}
