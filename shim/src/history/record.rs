//! What is kept of one call. It is stored as JSON.

use sandbridge_protocol::{
    Action, Call, Event, Image, Language, ManageSession, Outcome, Run, SandboxId,
};
use sandbridge_service::egress::Redactor;
use serde::{Deserialize, Serialize};

use crate::shell::quoted;

/// The most bytes that are kept of each stream.
const MAX_OUTPUT: usize = 100_000;

/// The tool of an entry for what a job or a background process changed between calls.
pub const BACKGROUND: &str = "background";
/// The same, where the user may have made the changes.
pub const UNCERTAIN: &str = "background or you";
pub const UNDO: &str = "undo";
pub const CHECKPOINT: &str = "checkpoint";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    pub session: String,
    pub tool: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<Language>,
    /// The code that was run or, for another tool, what it was given.
    pub code: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub libraries: Vec<String>,
    /// It is `None` while the call is under way, and if it was cut off.
    pub outcome: Option<Outcome>,
    pub requests: Vec<Request>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// The start of each stream, if the output comes as bytes and so is not in the outcome.
    #[serde(skip)]
    pub bytes: [Vec<u8>; 2],
}

/// A request to an allowed host. Its query and headers are left out, since they may hold keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub method: String,
    pub host: String,
    pub path: String,
}

impl Record {
    pub fn of(call: &Call) -> Self {
        let session = session_name(&call.sandbox);
        let mut record = Self { session, tool: call.action.tool().to_owned(), ..Self::default() };
        record.code = match &call.action {
            Action::Run(Run { program: Some(program), .. }) => {
                record.language = Some(Language::Shell);
                program.argv.iter().map(quoted).collect::<Vec<_>>().join(" ")
            }
            Action::Run(run) => {
                record.language = Some(run.language);
                record.libraries.clone_from(&run.libraries);
                run.code.clone()
            }
            Action::Upload(upload) => {
                upload.files.iter().map(|file| &*file.name).collect::<Vec<_>>().join("\n")
            }
            Action::Export(export) => export.path.clone(),
            Action::ReadFile(file) => file.path.clone(),
            Action::EditFile(edit) => edit.path.clone(),
            Action::ReadBytes(file) => file.path.clone(),
            Action::WriteBytes(file) => file.path.clone(),
            Action::ManageJob(job) => {
                let parts =
                    [job.job_id.as_deref(), job.stop.then_some("stop"), job.input.as_deref()];
                parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
            }
            Action::ManageSession(request) => match request {
                ManageSession::List => "list".to_owned(),
                ManageSession::Restart => "restart".to_owned(),
                ManageSession::End => "end".to_owned(),
                ManageSession::Fork { to } => format!("fork to {to}"),
                ManageSession::Checkpoint => CHECKPOINT.to_owned(),
                ManageSession::Restore => "restore".to_owned(),
            },
            Action::Preview(preview) => preview.port.to_string(),
            Action::AnswerJob(_) => String::new(),
        };
        record
    }

    /// An entry that no call made.
    pub fn between_calls(tool: &str, session: &str) -> Self {
        Self {
            session: session.to_owned(),
            tool: tool.to_owned(),
            outcome: Some(Outcome::succeeded()),
            ..Self::default()
        }
    }

    /// Keeps what is worth keeping of `event`. A file that was read is no news.
    pub fn note(&mut self, event: &Event) {
        match event {
            _ if ["read_file", "read"].contains(&&*self.tool) => {}
            Event::Image(image) => self.images.push(image.clone()),
            Event::Bytes { stream, data } if self.bytes[*stream as usize].len() <= MAX_OUTPUT => {
                self.bytes[*stream as usize].extend_from_slice(data);
            }
            _ => {}
        }
    }

    /// Keeps what is worth keeping of `outcome`. Links are credentials, and `stderr` has the exception.
    pub fn end(&mut self, outcome: &Outcome) {
        let [content, url, link] = [None, None, None];
        let mut kept = Outcome {
            content,
            url,
            link,
            changes: None,
            jobs: None,
            exception: None,
            ..outcome.clone()
        };
        for (text, bytes) in
            [&mut kept.stdout, &mut kept.stderr].into_iter().zip(std::mem::take(&mut self.bytes))
        {
            text.push_str(&String::from_utf8_lossy(&bytes));
        }
        self.outcome = Some(kept);
    }

    /// The record as it is stored. If history `is_full`, it has no output.
    pub fn shortened(&self, is_full: bool) -> Self {
        let mut record = self.clone();
        let kept = if is_full { 0 } else { MAX_OUTPUT / 2 };
        record.images.retain(|_| !is_full);
        let streams = record.outcome.iter_mut().flat_map(|it| [&mut it.stdout, &mut it.stderr]);
        for stream in streams.filter(|it| it.len() > 2 * kept) {
            stream.replace_range(
                stream.floor_char_boundary(kept)..stream.ceil_char_boundary(stream.len() - kept),
                "\n[...]\n",
            );
        }
        record
    }

    pub fn remove_keys(&mut self, redactor: &Redactor) {
        let of_outcome = self.outcome.iter_mut().flat_map(
            |Outcome { stdout, stderr, value, error, notices, .. }| {
                [stdout, stderr]
                    .into_iter()
                    .chain(value)
                    .chain(error)
                    .chain(notices.iter_mut().map(|it| &mut it.message))
            },
        );
        let of_requests = self.requests.iter_mut().flat_map(|it| [&mut it.host, &mut it.path]);
        for text in of_outcome.chain(of_requests).chain(&mut self.libraries).chain([&mut self.code])
        {
            *text = redactor.in_header(text);
        }
    }

    pub fn has_succeeded(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| outcome.success)
    }
}

pub fn session_name(sandbox: &SandboxId) -> String {
    sandbox.session_id().map_or_else(|| sandbox.to_string(), |it| it.as_str().to_owned())
}
