//! Files and directories of the user's, stored for the length of one upload.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use sandbridge_protocol::{Failure, Notice, NoticeKind, Upload, Uuid};
use sandbridge_service::team::Identity;
use sandbridge_service::{notices, settings};
use tokio::task::{spawn_blocking, spawn_local};

use super::allowed::{Allowed, Opened};
use super::pack::{LeftOut, UsersSettings, pack};
use crate::body::streamed_file;
use crate::machine::git_settings::GitSettings;
use crate::router::Router;

const MAX_NAMED: usize = 3;

/// The stored files of one upload. Dropping this deletes them.
pub struct Staged<'a> {
    router: &'a Router,
    ids: Vec<Uuid>,
    pub notices: Vec<Notice>,
}

impl<'a> Staged<'a> {
    pub fn new(router: &'a Router) -> Self {
        Self { router, ids: Vec::new(), notices: Vec::new() }
    }

    /// Stores what is at `paths`, and adds its ids to `upload`.
    pub async fn add_all(
        &mut self,
        paths: &[String],
        upload: &mut Upload,
        allowed: &Allowed,
    ) -> Result<(), Failure> {
        for path in paths {
            let adding = self.add(path, upload, allowed).await;
            adding.map_err(|failure| failure.about(format!("{path:?} cannot be uploaded")))?;
        }
        Ok(())
    }

    async fn add(
        &mut self,
        path: &str,
        upload: &mut Upload,
        allowed: &Allowed,
    ) -> Result<(), Failure> {
        let store = &self.router.store;
        let given = Path::new(path);
        let name = |real: &Path| {
            given.file_name().or(real.file_name()).unwrap_or_default().display().to_string()
        };
        let (name, file, ids) = match allowed
            .open(given)
            .map_err(|error| Failure::refused(format!("{error:#}")))?
        {
            Opened::File { size, .. } if size > store.settings.max_file_size.0 => {
                return Err(notices::file_too_large(&store.settings));
            }
            Opened::File { file, .. } => (name(given), file, &mut upload.file_ids),
            Opened::Directory { directory, real } => {
                let name = name(&real);
                let (archive, left_out) =
                    self.pack(directory, real, allowed).await.map_err(|error| {
                        match error.kind() {
                            io::ErrorKind::FileTooLarge => notices::file_too_large(&store.settings),
                            _ => Failure::refused(error.to_string()),
                        }
                    })?;
                self.notices.extend(notice(&name, &left_out));
                (name, archive, &mut upload.directory_ids)
            }
        };
        let id = store
            .user_store(Identity::default())
            .stage_file(&name, streamed_file(tokio::fs::File::from_std(file)))
            .await?;
        self.ids.push(id);
        ids.push(id.to_string());
        Ok(())
    }

    async fn pack(
        &self,
        directory: File,
        real: PathBuf,
        allowed: &Allowed,
    ) -> io::Result<(File, LeftOut)> {
        let machine = &self.router.machine;
        let limit = self.router.store.settings.max_file_size.0;
        let rules = GitSettings::read(machine, None).await.ignore_file();
        let rules = rules.and_then(|file| machine.read_own(&file)).unwrap_or_default();
        let users =
            UsersSettings { rules, grants: machine.grants.clone(), allowed: allowed.clone() };
        let archive = tempfile::tempfile_in(&machine.root)?;
        let packing = move || {
            pack(&directory, &real, &users, &archive, limit).map(|left_out| (archive, left_out))
        };
        spawn_blocking(packing).await?
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        for id in self.ids.drain(..) {
            let user_store = self.router.store.user_store(Identity::default());
            // There is no runtime while the shim exits, but then it removes all its stored files anyway.
            if tokio::runtime::Handle::try_current().is_ok() {
                spawn_local(async move { user_store.delete_file(id).await });
            }
        }
    }
}

fn notice(name: &str, left_out: &LeftOut) -> Option<Notice> {
    let examples = &left_out.keys[..left_out.keys.len().min(MAX_NAMED)];
    let keys = format!(
        "named like keys, such as {examples:?}, which come only if {} names each",
        settings::name("upload_dir")
    );
    let kinds = [
        (left_out.ignored, "ignored by Git"),
        (left_out.hidden, "hidden, and not tracked by Git"),
        (left_out.special, "a pipe, a device or a link that leads outside"),
        (left_out.keys.len() as u64, &keys),
    ];
    let counts: Vec<_> = kinds
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, kind)| format!("{count} {kind}"))
        .collect();
    let message = format!("Some entries of {name:?} were left out: {}.", counts.join("; "));
    (!counts.is_empty()).then(|| Notice::new(NoticeKind::Hint, message))
}
