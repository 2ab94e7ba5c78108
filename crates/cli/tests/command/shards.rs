//! `simulate --shard` and `merge`.

use approx::assert_relative_eq;

use crate::support::{Folder, TWO_STATE, number, timeless};

const RUN: &str =
    "simulate two.toml --step 0.05,0.15,4,2/(n+20) --steps 1500 --replicas 37 --seed 5";

/// A folder with the shards `1.json` to `4.json` of `run`.
fn sharded(run: &str) -> Folder {
    let folder = Folder::new();
    for index in 1..=4 {
        folder.text(&format!(
            "{run} --shard {index}/4 --threads {} --output {index}.json",
            1 + index % 2
        ));
    }
    folder
}

#[test]
fn merged_shards_are_the_unsharded_run() {
    for run in [
        RUN,
        "simulate --example boyan --steps 300",
        "simulate --example gaussian-td --steps 100 --replicas 9",
    ] {
        let folder = sharded(run);
        let merge = "merge 3.json 1.json 4.json 2.json";
        assert_eq!(timeless(folder.json(merge)), timeless(folder.json(run)));
        assert_eq!(folder.run(merge, 0), folder.run(run, 0));
    }
}

#[test]
fn missing_and_cut_shards_are_named_for_another_run() {
    let folder = sharded(RUN);
    folder.refuses("merge 1.json 4.json", &["--array=2-3"]);
    let whole = folder.read("3.json");
    folder.write("3.json", &whole.as_bytes()[..whole.len() / 2]);
    folder.write("1.json", "");
    folder.refuses(
        "merge 1.json 2.json 3.json 4.json",
        &["1.json is cut short", "3.json is cut short", "--array=1,3"],
    );
    folder.refuses(
        "merge absent.json 2.json 4.json",
        &["absent.json cannot be read", "--array=1,3"],
    );
    for index in [1, 3] {
        folder.write(
            &format!("{index}.json"),
            folder.text(&format!("{RUN} --shard {index}/4")),
        );
    }
    assert_eq!(
        timeless(folder.json("merge 1.json 2.json 3.json 4.json")),
        timeless(folder.json(RUN))
    );
}

#[test]
fn a_shard_of_another_run_is_refused_even_if_it_comes_first() {
    let folder = sharded(RUN);
    folder.write(
        "other.toml",
        TWO_STATE.replace("[[1.0], [0.0]]", "[[1.0], [0.5]]"),
    );
    for (from, to, what) in [
        ("two.toml", "other.toml", "problem"),
        ("--seed 5", "--seed 6", "seed"),
        ("n+20", "n+21", "step or schedule"),
        ("1500", "1501", "number of steps"),
        ("37", "38", "number of replicas"),
        ("1/4", "1/5", "number of shards"),
    ] {
        folder.text(&format!("{RUN} --shard 1/4 --output stray.json").replace(from, to));
        folder.refuses(
            "merge stray.json 2.json 3.json 4.json",
            &[&format!("stray.json is of another {what}"), "--array=1"],
        );
    }
}

#[test]
fn duplicates_and_other_files_are_refused() {
    let folder = sharded(RUN);
    folder.write("copy.json", folder.read("2.json"));
    folder.refuses(
        "merge 1.json 2.json 3.json 4.json copy.json",
        &["copy.json repeats the shard 2/4, which is in 2.json"],
    );
    folder.text(&format!("{RUN} --json --output whole.json"));
    folder.refuses(
        "merge whole.json two.toml",
        &["whole.json is not a shard", "two.toml is not a result"],
    );
    folder.write(
        "relabelled.json",
        folder.read("2.json").replace("\"2/4\"", "\"1/4\""),
    );
    folder.refuses(
        "merge relabelled.json 2.json 3.json 4.json",
        &["relabelled.json is damaged"],
    );
    folder.refuses(
        "merge 1.json 2.json 3.json 4.json --output 1.json",
        &["never overwritten"],
    );
}

#[test]
fn shards_of_the_first_release_still_merge() {
    let folder = Folder::new();
    folder.write("1.json", include_bytes!("stored/shard-1-of-2.json"));
    folder.write("2.json", include_bytes!("stored/shard-2-of-2.json"));
    let result = folder.json("merge 1.json 2.json");
    assert_eq!(
        (
            number(&result, "/simulation/0/replicas"),
            number(&result, "/simulation/1/step/power")
        ),
        (6.0, 1.0)
    );
    assert_relative_eq!(
        number(&result, "/simulation/0/mse"),
        STORED_MSE,
        max_relative = 1e-12
    );
}

/// What the release that wrote the stored shards gave without them.
const STORED_MSE: f64 = 1.27288676570813;
