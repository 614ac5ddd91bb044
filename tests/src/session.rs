//! Calls that carry one `sessionId`, with a short form for each tool.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{Host, Pending, Reply, Settings, eventually, unique};

/// One session of one host.
pub struct Session {
    /// The connection that it uses.
    pub host: Arc<Host>,
    /// Its `sessionId`.
    pub id: String,
}

impl Session {
    /// A new session on the target, with default settings.
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// A new session on the target, with these settings.
    pub fn with(settings: &Settings) -> Self {
        Self::on(Host::start(settings))
    }

    /// The same, but never with the `--wait` that a target may have, as `install` does.
    pub fn without_wait(settings: &Settings) -> Self {
        Self::on(Host::start_on(Host::machine().unset("wait"), settings))
    }

    /// A new session of `host`.
    pub fn on(host: Arc<Host>) -> Self {
        Self { host, id: unique() }
    }

    /// Another session of the same host.
    pub fn neighbour(&self) -> Self {
        Self::on(self.host.clone())
    }

    /// Sends a call, and does not wait.
    pub fn begin(&self, tool: &str, mut arguments: Value) -> Pending<'_> {
        arguments["sessionId"] = json!(self.id);
        self.host.begin(tool, arguments)
    }

    /// Makes a call.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Reply {
        self.begin(tool, arguments).reply()
    }

    /// `sandbox_exec`.
    #[track_caller]
    pub fn exec(&self, language: &str, code: &str) -> Reply {
        self.call("sandbox_exec", json!({"language": language, "code": code}))
    }

    /// `execute_code`.
    #[track_caller]
    pub fn code(&self, language: &str, code: &str) -> Reply {
        self.call("execute_code", json!({"language": language, "code": code, "timeout": 120}))
    }

    /// `execute_command`.
    #[track_caller]
    pub fn sh(&self, command: &str) -> Reply {
        self.call("execute_command", json!({"command": command}))
    }

    /// `execute_python`.
    #[track_caller]
    pub fn py(&self, code: &str) -> Reply {
        self.call("execute_python", json!({"code": code}))
    }

    /// `execute_javascript`.
    #[track_caller]
    pub fn js(&self, code: &str) -> Reply {
        self.call("execute_javascript", json!({"code": code}))
    }

    /// `manage_job`, on the job that `of` is a result of.
    #[track_caller]
    pub fn job(&self, of: &Reply, mut arguments: Value) -> Reply {
        arguments["jobId"] = of.text("jobId").into();
        self.call("manage_job", arguments)
    }

    /// `execute_command` with a `wait` of 0.
    #[track_caller]
    pub fn launch(&self, command: &str) -> Reply {
        let reply = self.call("execute_command", json!({"command": command, "wait": 0}));
        reply.running();
        reply
    }

    /// Reads a job to its end. Returns all its stdout from `first` on, and its last page.
    #[track_caller]
    pub fn finish(&self, first: &Reply) -> (String, Reply) {
        let mut stdout = first.text("stdout").to_owned();
        for _ in 0..1000 {
            let page = self.job(first, json!({"wait": 60}));
            stdout += page.text("stdout");
            if page.object.get("exitCode").is_some() {
                return (stdout, page);
            }
        }
        panic!("the job has no last page");
    }

    /// `manage_session`, with an action that takes nothing more.
    #[track_caller]
    pub fn manage(&self, action: &str) -> Reply {
        self.call("manage_session", json!({"action": action}))
    }

    /// Forks it to a new session, and returns that with the result.
    #[track_caller]
    pub fn fork(&self) -> (Self, Reply) {
        let fork = self.neighbour();
        let reply = self.call("manage_session", json!({"action": "fork", "to": fork.id}));
        reply.ok();
        (fork, reply)
    }

    /// Its entry in the list of sessions.
    #[track_caller]
    pub fn listed(&self) -> Option<Value> {
        let list = self.manage("list");
        let mut sessions = list["sessions"].as_array().unwrap_or_else(|| panic!("{list}")).iter();
        sessions.find(|session| session["sessionId"] == *self.id).cloned()
    }

    /// Waits until it has fallen asleep.
    #[track_caller]
    pub fn doze(&self) {
        eventually("it is asleep", || self.listed().is_some_and(|it| it["asleep"] == true));
    }

    /// `read_file`.
    #[track_caller]
    pub fn read(&self, path: &str) -> Reply {
        self.call("read_file", json!({"file_path": path}))
    }

    /// `edit_file`, with a text to replace.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> Reply {
        self.call("edit_file", json!({"file_path": path, "old_text": old, "new_text": new}))
    }

    /// `edit_file`, with the whole content.
    #[track_caller]
    pub fn write(&self, path: &str, content: &str) -> Reply {
        self.call("edit_file", json!({"file_path": path, "content": content}))
    }

    /// `export_file`.
    #[track_caller]
    pub fn export(&self, path: &str) -> Reply {
        self.call("export_file", json!({"file_path": path}))
    }

    /// `upload_files` with one inline text file.
    #[track_caller]
    pub fn upload(&self, name: &str, content: &str) -> Reply {
        self.call("upload_files", json!({"files": [{"name": name, "content": content}]}))
    }

    /// Asserts that the session still answers.
    #[track_caller]
    pub fn assert_alive(&self) {
        assert_eq!(self.sh("echo alive").ok(), "alive\n");
    }
}
