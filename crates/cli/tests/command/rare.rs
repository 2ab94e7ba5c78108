//! Problems whose instability is too rare for a simulation to meet.

use crate::support::{Folder, flowed};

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
    let cause = "No step is safe (exact): the importance ratios multiply the full trace by 1.755";
    assert!(text.contains(cause), "{text}");
    assert!(!text.contains("average update"), "{text}");
}

#[test]
fn the_step_shown_as_safe_is_safe_for_a_feature_that_is_hardly_ever_on() {
    // A visit to b multiplies its weight by 1 − 100α, so the limit is 0.02.
    let transitions = "a,a,0.999999999,1,1\na,b,1e-9,0,1\nb,a,1,0,1\n";
    let text = with_full_trace(transitions, "a,1,0\nb,0,10\n").text("analyze td.toml --steps 100");
    for label in ["that is safe (in mean square) ", "use the constant step "] {
        let text = flowed(&text);
        let word = text.split_once(label).unwrap().1.split(' ').next().unwrap();
        let step: f64 = word.trim_end_matches(['.', ',']).parse().unwrap();
        assert!((0.001..0.02).contains(&step), "{text}");
    }
}
