//! Packs the sandbox image's sources into the binary, so that it can build the image anywhere.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use sha2::{Digest, Sha256};

const SOURCES: [&str; 4] = ["Cargo.toml", "Cargo.lock", "protocol", "guest"];

fn main() -> io::Result<()> {
    let mut archive = tar::Builder::new(Vec::new());
    archive.mode(tar::HeaderMode::Deterministic);
    for source in SOURCES {
        println!("cargo::rerun-if-changed=../{source}");
        add(&mut archive, Path::new(source))?;
    }
    let archive = archive.into_inner()?;
    println!("cargo::rustc-env=IMAGE_SOURCES_DIGEST={:x}", Sha256::digest(&archive));
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(out.join("image-sources.tar"), archive)
}

fn add(archive: &mut tar::Builder<Vec<u8>>, name: &Path) -> io::Result<()> {
    let path = Path::new("..").join(name);
    archive.append_path_with_name(&path, name)?;
    if !path.is_dir() {
        return Ok(());
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name()));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| entry != "__pycache__");
    entries.sort();
    entries.iter().try_for_each(|entry| add(archive, &name.join(entry)))
}
