//! Builds the program that is taken to a machine with a GPU.

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;

use xshell::{Shell, cmd};

pub fn run() -> anyhow::Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(crate::workspace_root());
    let cargo = env!("CARGO");
    cmd!(
        shell,
        "{cargo} build --release --package surestep-gpu-check --bin gpu-check"
    )
    .run()?;
    let target = shell
        .var_os("CARGO_TARGET_DIR")
        .map_or("target".into(), PathBuf::from);
    let program = shell
        .current_dir()
        .join(target)
        .join(format!("release/gpu-check{EXE_SUFFIX}"));
    println!(
        "Built {}\n\
         Copy that one file to a machine with an NVIDIA GPU, NVRTC and a Python with JAX, and run:\n\n    \
         ./gpu-check agreement\n    \
         compute-sanitizer --error-exitcode 1 ./gpu-check agreement\n    \
         ./gpu-check timing",
        program.display()
    );
    Ok(())
}
