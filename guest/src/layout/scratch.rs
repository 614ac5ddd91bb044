//! A directory for one process's source and `$TMPDIR`, removed when dropped.

use std::path::PathBuf;
use std::{fs, io};

use sandbridge_protocol::Uuid;

use super::Layout;
use crate::dir_tree;

pub struct Scratch(PathBuf);

impl Scratch {
    pub fn create(layout: &Layout) -> io::Result<Self> {
        // The name is short because sockets are made in `$TMPDIR`, and a socket's path has a low length limit.
        let scratch = Self(layout.runs.join(&Uuid::random().to_string()[..8]));
        fs::create_dir_all(scratch.join("tmp"))?;
        Ok(scratch)
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = dir_tree::remove(&self.0);
    }
}
