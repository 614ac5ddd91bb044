//! A session's checkpoint: one whole snapshot, which is a file in its private directory and so sleeps with it.
//!
//! It leaves out a workspace that is the user's, whose history the host has.

use std::fs::{self, File};
use std::io::{self, BufReader, Seek};

use lz4_flex::frame::FrameDecoder;
use sandbridge_protocol::Failure;

use super::capture::Capture;
use super::restore::Restoration;
use super::{Root, Snapshots};
use crate::dir_tree;
use crate::files::{Workspace, failure, in_thread, open_file};

const NAME: &str = "checkpoint";
const DRAFT: &str = "checkpoint.new";

impl Snapshots {
    /// Takes a checkpoint of at most `room` bytes. If that fails, the earlier one stays.
    pub async fn checkpoint(&self, ours: &Workspace, room: u64) -> Result<(), Failure> {
        let capture = Capture { roots: self.checkpoints_roots(), ..self.plan(true, room) };
        let (_, (mut snapshot, _)) = self.capture(ours, capture).await.map_err(failure)?;
        let [draft, place] = [DRAFT, NAME].map(|name| self.layout.state.join(name));
        let keeping = in_thread(move || {
            dir_tree::remove(&draft)?;
            let kept = io::copy(&mut snapshot, &mut File::create_new(&draft)?)
                .and_then(|_| fs::rename(&draft, place));
            kept.inspect_err(|_| drop(dir_tree::remove(&draft)))
        });
        keeping.await.map_err(failure)
    }

    /// Opens the checkpoint and reads it through, so that nothing is given up for one that is damaged.
    pub async fn open_checkpoint(&self) -> Result<File, Failure> {
        let state = Root { path: self.layout.state.clone(), left_out: Vec::new() };
        let opening = in_thread(move || {
            let (mut file, _) = open_file(&state.open()?, NAME.as_ref())?;
            let length = io::copy(&mut FrameDecoder::new(BufReader::new(&file)), &mut io::sink())?;
            (length > 0).then_some(()).ok_or(io::ErrorKind::UnexpectedEof)?;
            file.rewind().map(|()| file)
        });
        opening.await.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Failure::not_found("this session has no checkpoint"),
            _ => Failure::refused(format!("the checkpoint cannot be read: {error}")),
        })
    }

    /// Replaces the session's files with those of `checkpoint`.
    pub async fn go_back(&self, checkpoint: File) -> Result<(), Failure> {
        let _memory = self.memory.lock().await;
        let (roots, origin) = (self.checkpoints_roots(), self.origin());
        let restoring = in_thread(move || {
            roots.iter().for_each(Root::empty);
            let mut restoration = Restoration::default();
            restoration.apply(&roots, checkpoint)?;
            restoration.finish(&roots, &origin)
        });
        restoring.await.map_err(failure)
    }

    fn checkpoints_roots(&self) -> Vec<Root> {
        let mut roots = self.roots();
        roots.retain(|root| root.path == self.layout.state || !self.workspace_is_users);
        roots
            .iter_mut()
            .filter(|root| root.path == self.layout.state)
            .for_each(|it| it.left_out.extend([NAME, DRAFT]));
        roots
    }
}
