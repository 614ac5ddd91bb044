//! A guest for images that are not ours. It needs nothing of the image, not even a C library.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sandbridge_service::Emitter;
use sandbridge_service::settings::name;

use super::engine::{Engine, Stage};
use crate::machine::Machine;

/// Where the guest's directory is mounted in the container.
pub const MOUNT_POINT: &str = "/sandbridge";

/// A copy of the guest, to mount into a container whose image has none.
pub struct LentGuest {
    pub directory: PathBuf,
    /// The command line that starts the guest in the container.
    pub command: Vec<String>,
}

impl LentGuest {
    pub async fn prepare(machine: &Machine, engine: &Engine, progress: &Emitter) -> Result<Self> {
        let settings = &machine.config.shim;
        let directory = machine.root.join("lent");
        fs::create_dir_all(&directory)?;
        let file = directory.join("guest");
        let mut command = vec![format!("{MOUNT_POINT}/guest")];
        if let Some(given) = &settings.guest_binary {
            let context = || format!("{}: {}", name("guest_binary"), given.display());
            let is_exposed = machine.grants.exposes(&std::path::absolute(given)?);
            ensure!(!is_exposed, "{} is in a writable mount", context());
            fs::copy(given, file).with_context(context)?;
        } else if let Some(image) = &settings.image {
            engine.copy_guest(&engine.pull(image, progress).await?, &file).await?;
        } else if cfg!(all(
            target_os = "linux",
            target_env = "gnu",
            not(target_feature = "crt-static")
        )) {
            // This program is a guest too, and taking it spares the user a build of some minutes.
            fs::copy(machine.guest()?, file)?;
            let loader = copy_libraries(machine, &directory).await?;
            command.splice(
                0..0,
                [format!("{MOUNT_POINT}/{loader}"), "--library-path".into(), MOUNT_POINT.into()],
            );
        } else {
            engine.copy_guest(&engine.build(Stage::Guest, progress).await?, &file).await?;
        }
        // Whatever our umask is, the container's user must be able to run these files.
        for entry in
            fs::read_dir(&directory)?.flatten().map(|entry| entry.path()).chain([directory.clone()])
        {
            fs::set_permissions(entry, fs::Permissions::from_mode(0o755))?;
        }
        Ok(Self { directory, command })
    }
}

/// Copies the shared libraries of this program, and returns the name of their loader.
async fn copy_libraries(machine: &Machine, directory: &Path) -> Result<String> {
    let listing =
        machine.command(&machine.guest()?).env("LD_TRACE_LOADED_OBJECTS", "1").output().await?;
    let listing = String::from_utf8_lossy(&listing.stdout);
    let mut loader = None;
    // Each line is `NAME => PATH (ADDRESS)` or `PATH (ADDRESS)`.
    let paths = listing
        .lines()
        .filter_map(|line| Some(line.rsplit("=> ").next()?.rsplit_once(" (")?.0.trim()));
    for path in paths.filter(|path| path.starts_with('/')) {
        let name = path.rsplit('/').next().unwrap_or(path);
        fs::copy(path, directory.join(name)).with_context(|| path.to_owned())?;
        loader = loader.or(name.starts_with("ld").then(|| name.to_owned()));
    }
    loader.with_context(|| {
        format!("this program's loader was not found; set {}", name("guest_binary"))
    })
}
