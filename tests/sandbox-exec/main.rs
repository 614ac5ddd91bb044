//! A stand-in for macOS's `sandbox-exec`, with which the Seatbelt backend runs on Linux.
//!
//! It reads the profile that it is given, and has Landlock allow the same files and TCP ports. So it shows what a
//! profile forgets to allow. It cannot show a `deny` within what is allowed, nor anything about Mach, sysctl or IPC.
//! A hidden file can be seen but not read here, which is harder on programs than the profile's "no such file".

#[cfg(target_os = "linux")]
mod confine;
#[cfg(target_os = "linux")]
mod profile;

#[cfg(target_os = "linux")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use std::collections::HashMap;
    use std::os::unix::process::CommandExt;

    let mut arguments = std::env::args().skip(1);
    let mut parameters = HashMap::new();
    let mut text = String::new();
    let program = loop {
        let (flag, value) = arguments.next().zip(arguments.next()).ok_or("no program is named")?;
        match (&*flag, value.split_once('=')) {
            ("-D", Some((name, value))) => {
                parameters.insert(name.to_owned(), value.to_owned());
            }
            ("-p", _) => text = value,
            ("--", _) => break value,
            _ => return Err(format!("{flag} is not a flag").into()),
        }
    };
    confine::to(&profile::allowances(&text, &parameters)?)?;
    Err(std::process::Command::new(program).args(arguments).exec().into())
}

/// A Mac has the real one.
#[cfg(not(target_os = "linux"))]
fn main() {}
