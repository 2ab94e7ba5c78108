//! `--output` on paths that are not ordinary files.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use surestep::output::write_whole;
use tempfile::TempDir;

/// The text of `log` after a shell has run `script`, in which `$run` writes a result to the path after it.
fn log_after(script: &str) -> String {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("log"), "earlier\n").unwrap();
    symlink("/dev/stdout", folder.path().join("link")).unwrap();
    let script = script.replace("$run", "\"$0\" limits --example two-state --json --output");
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &script, env!("CARGO_BIN_EXE_surestep")])
        .current_dir(&folder);
    assert!(shell.status().unwrap().success(), "{script}");
    fs::read_to_string(folder.path().join("log")).unwrap()
}

#[test]
fn a_stream_that_the_shell_opened_keeps_what_it_held() {
    for script in [
        "{ $run /dev/stdout; echo later; } >> log",
        "{ echo earlier; $run /dev/stdout; echo later; } > log",
        "{ $run /dev/stderr; echo later >&2; } 2>> log",
        "{ $run /dev/fd/3; echo later >&3; } 3>> log",
        "{ $run link; echo later; } >> log",
        "{ $run /dev/stdout | cat; echo later; } >> log",
        "mkfifo pipe; cat pipe >> log & $run pipe; wait; test -p pipe && echo later >> log",
    ] {
        let log = log_after(script);
        let result = log
            .strip_prefix("earlier\n")
            .and_then(|rest| rest.strip_suffix("later\n"));
        let result: serde_json::Value = serde_json::from_str(result.expect(script)).expect(script);
        assert!(result["limits"].is_object(), "{script}");
    }
}

#[test]
fn a_link_stays_a_link_and_its_file_is_replaced() {
    let folder = TempDir::new().unwrap();
    let link = folder.path().join("link");
    symlink("result", &link).unwrap();
    for contents in ["the first, which is longer", "the second"] {
        write_whole(&link, contents.as_bytes()).unwrap();
        assert!(link.is_symlink());
        assert_eq!(
            fs::read_to_string(folder.path().join("result")).unwrap(),
            contents
        );
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn a_circle_of_links_is_an_error() {
    let folder = TempDir::new().unwrap();
    let link = folder.path().join("link");
    symlink("link", &link).unwrap();
    assert!(write_whole(&link, b"lost").is_err());
    assert!(link.is_symlink());
}
