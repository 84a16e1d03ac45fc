//! The `layoutlint` command.

fn main() -> std::process::ExitCode {
    layoutlint::main()
}
