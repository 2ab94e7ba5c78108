//! The `surestep` command.

fn main() -> std::process::ExitCode {
    surestep::command::main(std::env::args_os()).into()
}
