//! The `surestep` command.

fn main() -> std::process::ExitCode {
    surestep::command::main()
}
