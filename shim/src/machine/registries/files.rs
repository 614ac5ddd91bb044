//! The user's settings for npm and uv. They are read once, for the mirror, for version limits and for a project.

use std::collections::BTreeMap;

use super::reader::{Faults, Reader};
use super::{Machine, UvSettings, npm};

pub struct PackageSettings {
    pub npm: BTreeMap<String, String>,
    pub npm_faults: Faults,
    pub uv: UvSettings,
    pub uv_faults: Faults,
}

impl PackageSettings {
    pub fn read(machine: &Machine) -> Self {
        let mut npm_reader = Reader::new(machine);
        let mut uv_reader = Reader::new(machine);
        Self {
            npm: npm::settings(&mut npm_reader),
            npm_faults: npm_reader.faults,
            uv: UvSettings::read(&mut uv_reader),
            uv_faults: uv_reader.faults,
        }
    }
}
