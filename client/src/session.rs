//! One named sandbox, with its files and its live interpreters.

use bytes::Bytes;
use sandbridge_protocol::{
    EditFile, Export, Failure, Language, ManageSession, Preview, Program, ReadBytes, SandboxId,
    Upload, WriteBytes,
};

use crate::runs::{Cell, Command};
use crate::{Client, Error, Process, Sandbox};

/// A sandbox on a bridge, from [`Client::session`]. All its runs share one `/workspace`.
///
/// Clones are cheap, and name the same sandbox. Dropping one does not [end](Self::end) it.
#[derive(Clone, Debug)]
pub struct Session(Sandbox);

impl Session {
    pub(crate) fn named(client: Client, name: &str) -> Result<Self, Error> {
        let id = SandboxId::session(name).map_err(|failure| Error::Setup(failure.message))?;
        Ok(Self(Sandbox { client, id }))
    }

    /// The sandbox's id, for building a [`Call`](crate::Call) of your own.
    pub fn id(&self) -> &SandboxId {
        &self.0.id
    }

    /// Prepares a cell for the session's live Python. Variables last from one cell to the next.
    pub fn python(&self, code: impl Into<String>) -> Cell {
        Cell::new(self.0.clone(), Language::Python, code.into())
    }

    /// Prepares a cell for the session's live Node.
    pub fn javascript(&self, code: impl Into<String>) -> Cell {
        Cell::new(self.0.clone(), Language::JavaScript, code.into())
    }

    /// Prepares a command for a fresh shell, which is bash where there is one.
    pub fn command(&self, command: impl Into<String>) -> Command {
        self.program(Language::Shell, command)
    }

    /// Prepares a whole program, to run as a fresh process.
    pub fn program(&self, language: Language, code: impl Into<String>) -> Command {
        Command::new(self.0.clone(), language, code.into())
    }

    /// Prepares a process from an argument list, which no shell reads. The first is looked up on `PATH`.
    pub fn run(&self, argv: impl IntoIterator<Item = impl Into<String>>) -> Process {
        Process::new(self.0.clone(), Program::new(argv))
    }

    /// The bytes of any file that the session's code could read. [`Error::errno`] says why there are none.
    pub async fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        let mut content = Vec::new();
        let keep = |_, bytes: &[u8]| content.extend_from_slice(bytes);
        self.0
            .gather(ReadBytes { path: path.to_owned(), max_size: None }, Bytes::new(), keep)
            .await?;
        Ok(content)
    }

    /// Writes any file that the session's code could write, and makes the directories on the way to it.
    pub async fn write(&self, path: &str, content: impl Into<Bytes>) -> Result<(), Error> {
        let content = content.into();
        let file = WriteBytes { path: path.to_owned(), size: content.len() as u64 };
        self.0.gather(file, content, |_, _| ()).await.map(drop)
    }

    /// Puts a file called `name` in `/workspace/files`, and returns its path there.
    pub async fn upload(
        &self,
        name: &str,
        content: impl Into<reqwest::Body>,
    ) -> Result<String, Error> {
        let id = self.0.client.store_file(name, content).await?;
        let uploaded = self.0.call(Upload::of_ids([&id])).await;
        // The stored copy would expire anyway, but until then it counts toward the user's storage.
        let _ = self.0.client.delete_file(&id).await;
        uploaded?.files.and_then(|mut paths| paths.pop()).ok_or_else(|| lacking("the file's path"))
    }

    /// The bytes of the file at `path` in the workspace, or a ZIP of the directory there.
    pub async fn download(&self, path: &str) -> Result<Vec<u8>, Error> {
        let exported = self.0.call(Export::new(path)).await?;
        let url = exported.url.ok_or_else(|| lacking("a link"))?;
        Ok(self.0.client.download(&url).await?.bytes().await?.into())
    }

    /// The whole of the UTF-8 file at `path` in the workspace.
    pub async fn read_text(&self, path: &str) -> Result<String, Error> {
        let not_text = |_| Error::Failed(Failure::refused(format!("{path:?} is not UTF-8")));
        String::from_utf8(self.download(path).await?).map_err(not_text)
    }

    /// Makes or replaces the text file at `path` in the workspace, and any directories on the way to it.
    pub async fn write_text(&self, path: &str, text: impl Into<String>) -> Result<(), Error> {
        self.0.call(EditFile::write(path, text)).await.map(drop)
    }

    /// An address at which a browser can open the server that listens on `port` in the sandbox.
    pub async fn preview(&self, port: u16) -> Result<String, Error> {
        self.0.call(Preview::new(port)).await?.url.ok_or_else(|| lacking("a link"))
    }

    /// Begins the session `name` with a copy of this one's files, packages and Python variables.
    /// If a variable cannot be copied, a notice on the copy's first cell names it.
    pub async fn fork(&self, name: &str) -> Result<Self, Error> {
        let copy = Self::named(self.0.client.clone(), name)?;
        self.0.call(ManageSession::Fork { to: copy.id().clone() }).await?;
        Ok(copy)
    }

    /// Marks the session's files, packages and Python variables, in place of any earlier mark.
    pub async fn checkpoint(&self) -> Result<(), Error> {
        self.0.call(ManageSession::Checkpoint).await.map(drop)
    }

    /// Goes back to the mark, which stays. Every process in the session ends.
    pub async fn restore(&self) -> Result<(), Error> {
        self.0.call(ManageSession::Restore).await.map(drop)
    }

    /// Clears both interpreters. Files and packages stay.
    pub async fn restart(&self) -> Result<(), Error> {
        self.0.call(ManageSession::Restart).await.map(drop)
    }

    /// Deletes the session with all that is in it, whether it is awake or asleep.
    pub async fn end(self) -> Result<(), Error> {
        self.0.client.end_session(self.id()).await.map(drop)
    }
}

fn lacking(what: &str) -> Error {
    Error::Interrupted(format!("it lacks {what}").into())
}
