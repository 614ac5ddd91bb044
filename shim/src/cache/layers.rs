//! Layers of unpacked packages, one in each directory: `files/` and `manifest.json`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use sandbridge_guest::dir_tree;
use sandbridge_service::mirror::Consulted;
use serde::{Deserialize, Serialize};

use super::replica::{TreeChecksum, replicate};
use super::{Cache, LAYERS, mark_used};

const FILES: &str = "files";
const MANIFEST: &str = "manifest.json";

/// What is stored beside a layer's files: their checksum, and the index pages that decided their versions.
#[derive(Clone, Serialize, Deserialize)]
struct Manifest {
    stamp: TreeChecksum,
    consulted: Vec<Consulted>,
}

#[derive(Clone)]
pub struct Layer {
    directory: PathBuf,
    manifest: Manifest,
}

impl Cache {
    pub fn layer(&self, key: &str) -> Option<Layer> {
        Layer::at(self.path_of(LAYERS, key))
    }

    /// Stores the tree `built` as the layer for `key`, replacing any earlier one.
    /// Its files may be hard-linked, so nothing may be able to write to `built` any more.
    pub fn keep_layer(&self, key: &str, built: &Path, consulted: Vec<Consulted>) -> io::Result<()> {
        let partial = self.partial()?;
        let draft = partial.entry();
        fs::create_dir(&draft)?;
        let stamp = replicate(built, &draft.join(FILES), true)?;
        if stamp.size > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        fs::write(draft.join(MANIFEST), serde_json::to_vec(&Manifest { stamp, consulted })?)?;
        let directory = self.path_of(LAYERS, key);
        self.discard(&directory)?;
        fs::rename(&draft, &directory)
    }
}

/// As [`Layer::show`], for a layer that has just been built and is not in the cache.
pub fn show_built(built: &Path, place: &Path, may_link: bool) -> io::Result<u64> {
    Ok(replicate(built, place, may_link)?.size)
}

impl Layer {
    fn at(directory: PathBuf) -> Option<Self> {
        let manifest = serde_json::from_slice(&fs::read(directory.join(MANIFEST)).ok()?).ok()?;
        Some(Self { directory, manifest })
    }

    /// Copies or links the layer's files to `place`, where they outlast the cache entry, and returns their size.
    pub fn show(&self, place: &Path, may_link: bool) -> io::Result<u64> {
        let stamp = replicate(&self.directory.join(FILES), place, may_link)?;
        if stamp != self.manifest.stamp {
            return Err(io::ErrorKind::InvalidData.into());
        }
        File::open(&self.directory).inspect(mark_used)?;
        Ok(stamp.size)
    }

    pub fn consulted(&self) -> &[Consulted] {
        &self.manifest.consulted
    }
}

pub fn size_of(directory: &Path) -> u64 {
    let measured = || dir_tree::size(directory).unwrap_or(0);
    Layer::at(directory.to_owned()).map_or_else(measured, |layer| layer.manifest.stamp.size)
}
