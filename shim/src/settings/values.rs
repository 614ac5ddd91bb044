//! The types of the shim's own settings.

use std::path::PathBuf;

use sandbridge_protocol::Backend;
use sandbridge_service::settings::Value;

/// One value of `--backend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Auto,
    Only(Backend),
}

impl Value for Choice {
    fn parse(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "macos-seatbelt" => Ok(Self::Only(Backend::Seatbelt)),
            name => {
                let known = Backend::ALL.iter().copied().find(|backend| backend.name() == name);
                let names = Backend::ALL
                    .iter()
                    .map(|backend| backend.name())
                    .collect::<Vec<_>>()
                    .join(", ");
                known.map(Self::Only).ok_or_else(|| format!("{text:?} is not one of auto, {names}"))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub path: PathBuf,
    pub writable: bool,
}

impl Value for Mount {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(match text.rsplit_once(':') {
            Some((path, mode @ ("rw" | "ro"))) => {
                Self { path: path.into(), writable: mode == "rw" }
            }
            _ => Self { path: text.into(), writable: false },
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Cpus(pub f64);

impl Value for Cpus {
    fn parse(text: &str) -> Result<Self, String> {
        let cores = text.parse().ok().filter(|cores| (0.01..=4096.0).contains(cores));
        cores.map(Self).ok_or_else(|| format!("{text:?} is not a number of cores such as 1.5"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SeatbeltProfile {
    Strict,
    Clawql,
}

impl Value for SeatbeltProfile {
    fn parse(text: &str) -> Result<Self, String> {
        match text {
            "strict" => Ok(Self::Strict),
            "clawql" => Ok(Self::Clawql),
            _ => Err(format!("{text:?} is neither strict nor clawql")),
        }
    }
}
