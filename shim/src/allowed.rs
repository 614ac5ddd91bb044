//! The hosts that the user has allowed for one directory, with `sandbridge allow`.
//!
//! They are kept in the data directory, which no sandbox can see, and are read again for each request.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use sandbridge_service::settings::{AllowedHost, Value};
use serde::{Deserialize, Serialize};

use crate::atomic;
use crate::data_dir::{ALLOWED, name_for};
use crate::settings::{Config, Grants};

/// The contents of one directory's file.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// It is here for whoever reads the file, whose name is only a hash.
    directory: String,
    hosts: Vec<String>,
}

pub struct AllowList {
    pub directory: String,
    file: PathBuf,
}

impl AllowList {
    /// The list of the directory that this process was started in.
    pub fn open(config: &Config, grants: &Grants) -> Result<Self> {
        let name = format!("{}.json", name_for(&config.directory));
        Ok(Self {
            directory: config.directory.display().to_string(),
            file: ALLOWED.open(config, grants)?.join(name),
        })
    }

    /// The rules, as the user wrote them.
    pub fn read(&self) -> Result<Vec<String>> {
        let read = || match fs::read(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Stored::default()),
            bytes => io::Result::Ok(serde_json::from_slice(&bytes?)?),
        };
        Ok(read().with_context(|| self.file.display().to_string())?.hosts)
    }

    pub fn change(&self, change: impl FnOnce(&mut Vec<String>) -> Result<()>) -> Result<()> {
        let lock = File::open(self.file.with_file_name(""))?;
        lock.lock()?;
        let mut stored = Stored { directory: self.directory.clone(), hosts: self.read()? };
        change(&mut stored.hosts)?;
        Ok(atomic::replace(&self.file, &serde_json::to_vec_pretty(&stored)?)?)
    }
}

/// The hosts that are allowed for this process's directory now. A list that cannot be read allows none.
pub fn hosts(config: &Config, grants: &Grants) -> Vec<AllowedHost> {
    let read = || AllowList::open(config, grants)?.read();
    let rules = ALLOWED.exists(config).then(read).and_then(Result::ok).unwrap_or_default();
    rules.iter().filter_map(|rule| AllowedHost::parse(rule).ok()).collect()
}
