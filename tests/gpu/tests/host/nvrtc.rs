//! NVIDIA's compiler takes every kernel. Its library must be on `LD_LIBRARY_PATH`.

use anyhow::{Context, Result};
use surestep_gpu::{Gpu, Nvrtc};
use surestep_gpu_check::{Case, all_cases};

use crate::device::Host;

/// The text of a case's kernels.
pub fn source_of(case: &Case) -> Result<String> {
    let gpu = Gpu::on(Host::without_compiler());
    assert!(case.simulation().run_on(&gpu, &|_| {}).is_err());
    let source = gpu.device().sources.lock().unwrap().pop();
    source.context("nothing was to be compiled")
}

/// The number before these words in what ptxas says of the kernel `advance`.
fn of_advance(log: &str, words: &str) -> Option<usize> {
    let report = log.split_once("Function properties for advance")?.1;
    report
        .split_once(words)?
        .0
        .split_whitespace()
        .last()?
        .parse()
        .ok()
}

#[test]
#[ignore = "needs NVRTC"]
fn every_kernel_compiles_and_the_built_in_ones_stay_in_registers() -> Result<()> {
    let compiler = Nvrtc::load()?.without_cache();
    for case in all_cases(10)? {
        let compiled = compiler
            .compile(&source_of(&case)?, 90)
            .context(case.name.clone())?;
        assert!(compiled.image.starts_with(b"\x7fELF"));
        let read = |words| of_advance(&compiled.log, words).with_context(|| compiled.log.clone());
        let stack = read("bytes stack frame")?;
        let spilled = read("bytes spill stores")?;
        println!(
            "{}: {} registers, {stack} bytes of stack",
            case.name,
            read("registers")?
        );
        // ptxas spills a few words to fit more warps. Any other stack is an array that left the registers.
        let is_long = case.name.contains("random") || case.name.contains("long path");
        assert!(
            stack <= spilled.next_multiple_of(8).min(64) || is_long,
            "{}:\n{}",
            case.name,
            compiled.log
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn a_device_newer_than_the_compiler_gets_ptx_and_a_fault_is_an_error() -> Result<()> {
    let compiler = Nvrtc::load()?;
    let source = source_of(&surestep_gpu_check::plain_td()?[0])?;
    let image = compiler.compile(&source, 990)?.image;
    assert!(String::from_utf8(image)?.contains(".entry advance"));
    let refusal = compiler.compile("int broken(", 90).unwrap_err();
    assert!(refusal.to_string().contains("did not compile"));
    let refusal = compiler.compile(&source, 20).unwrap_err().to_string();
    assert!(refusal.contains("2.0, is too old") && refusal.contains("install NVRTC 12"));
    Ok(())
}
