//! The `dialogbroker` command.

fn main() -> std::process::ExitCode {
    broker_cli::main(std::env::args_os()).into()
}
