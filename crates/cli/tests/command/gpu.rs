//! `--device`, without a GPU and on an emulated driver.

use std::process::Command;

use serde_json::Value;

use crate::support::Folder;

#[test]
fn without_a_gpu_the_command_says_so_before_it_reads_the_problem() {
    let folder = Folder::new();
    for (command, device) in [
        ("simulate", "gpu"),
        ("tune", "gpu"),
        ("compare", "gpu"),
        ("simulate", "cuda"),
    ] {
        let mut command = folder.command(&format!("{command} missing.toml --device {device}"));
        let output = command.env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(message.starts_with("error: no GPU was found"), "{message}");
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    }
    assert_agree(
        &folder.json("simulate two.toml --device cpu"),
        &folder.json("simulate two.toml"),
        "",
    );
    folder.refuses("simulate two.toml --device tpu", &["cpu, gpu"]);
}

/// A folder in which the command finds the emulated driver and compiler.
struct Emulated(Folder);

impl Emulated {
    fn new() -> Self {
        let folder = Folder::new();
        let emulator = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/gpu/emulator");
        let built = Command::new("c++")
            .args(["-std=c++17", "-shared", "-fPIC", "-ldl"])
            .args([
                format!("-DWARP=\"{emulator}/warp.h\""),
                format!("{emulator}/driver.cpp"),
            ])
            .arg("-o")
            .arg(folder.path("libcuda.so"))
            .status();
        assert!(built.unwrap().success());
        std::fs::copy(folder.path("libcuda.so"), folder.path("libnvrtc.so.12")).unwrap();
        Self(folder)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.0.command(&format!("{arguments} --device gpu"));
        command.env("LD_LIBRARY_PATH", self.0.path(""));
        command
    }

    fn json(&self, arguments: &str) -> Value {
        let output = self
            .command(&format!("{arguments} --json"))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

/// Numbers agree to rounding, and all else but wall times exactly.
#[track_caller]
fn assert_agree(found: &Value, expected: &Value, place: &str) {
    match (found, expected) {
        _ if place.contains("second") => {}
        (Value::Object(found), Value::Object(expected)) if found.keys().eq(expected.keys()) => {
            for (key, found) in found {
                assert_agree(found, &expected[key], &format!("{place}/{key}"));
            }
        }
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            for (found, expected) in found.iter().zip(expected) {
                assert_agree(found, expected, place);
            }
        }
        (Value::Number(found), Value::Number(expected)) => {
            let [found, expected] = [found, expected].map(|number| number.as_f64().unwrap());
            let is_close = (found - expected).abs() <= 1e-7 * expected.abs() + 1e-13;
            assert!(is_close, "{place} is {found}, and not {expected}");
        }
        _ => assert_eq!(found, expected, "{place}"),
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_answers_are_those_of_the_processor() {
    let emulated = Emulated::new();
    for arguments in [
        "simulate --example frozen-lake --step 0.05,2/(n+30) --steps 200 --replicas 8 --iterate tail",
        "simulate --example sunspots --step 1e-6 --steps 200 --replicas 8",
        "tune --example boyan --steps 20 --root --effort quick",
        "compare --example boyan --algorithms td,tdc --steps 20 --root --effort quick --replicas 40",
    ] {
        assert_agree(&emulated.json(arguments), &emulated.0.json(arguments), "");
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn shards_of_both_devices_merge() {
    let emulated = Emulated::new();
    let folder = &emulated.0;
    for arguments in [
        "simulate --example boyan --steps 100 --replicas 12",
        "compare --example boyan --vary lambda=0,0.5 --episodes 2 --effort quick --replicas 40",
    ] {
        folder.write(
            "1.json",
            emulated
                .json(&format!("{arguments} --shard 1/2"))
                .to_string(),
        );
        folder.text(&format!("{arguments} --shard 2/2 --output 2.json"));
        assert_agree(
            &folder.json("merge 1.json 2.json"),
            &folder.json(arguments),
            "",
        );
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_note_says_what_ran_on_the_processor() {
    let emulated = Emulated::new();
    for (arguments, words) in [
        (
            "simulate two.toml",
            "ran on the processor, because the GPU takes features",
        ),
        ("tune --example boyan --steps 100", "Nothing ran on the GPU"),
    ] {
        let notes = emulated.json(arguments)["notes"].to_string();
        assert!(notes.contains(words), "{notes}");
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_fault_of_the_driver_ends_the_command_with_its_cause() {
    let emulated = Emulated::new();
    let simulate = "simulate --example boyan";
    let compare = "compare --example boyan --algorithms td --root --steps 20";
    for (fault, arguments, words) in [
        ("old", simulate, "the driver is for CUDA 11.4"),
        (
            "no-device",
            simulate,
            "no GPU was found: no CUDA-capable device",
        ),
        (
            "launch",
            simulate,
            "the GPU failed: unspecified launch failure",
        ),
        ("launch", compare, "the GPU failed"),
        (
            "launch",
            "tune --example boyan --root --steps 20",
            "the GPU failed",
        ),
    ] {
        let output = emulated
            .command(arguments)
            .env("EMULATED_FAULT", fault)
            .output()
            .unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(message.contains(words), "{message}");
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    }
}
