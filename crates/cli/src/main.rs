//! The `surestep` command.
fn main() {}
