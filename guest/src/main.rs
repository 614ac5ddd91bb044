use std::process::ExitCode;

fn main() -> ExitCode {
    sandbridge_guest::main(std::env::args_os().skip(1))
}
