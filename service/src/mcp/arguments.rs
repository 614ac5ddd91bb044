//! Reads a tool's arguments into a call.

use std::time::Duration;

use sandbridge_protocol::{
    Action, Call, Failure, InlineFile, Language, Mode, Notice, NoticeKind, Run, SandboxId,
    SessionId, Upload,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Server, Tool};
use crate::check::shortened;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Persistence {
    Ephemeral,
    #[default]
    Session,
    Persistent,
}

/// What ClawQL's variables can change about `sandbox_exec`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExecDefaults {
    pub persistence: Persistence,
    pub timeout: Option<Duration>,
}

/// What each tool reads, beside `sessionId` and `persistenceMode`.
pub fn names(tool: Tool) -> &'static [&'static str] {
    match tool {
        Tool::SandboxExec => &["code", "language", "timeoutMs"],
        Tool::ExecuteCode => &["code", "language", "libraries", "timeout"],
        Tool::ExecuteCommand => &["command", "timeout"],
        Tool::ExecutePython | Tool::ExecuteJavascript => &["code", "reset", "libraries", "timeout"],
        Tool::UploadFiles => &["file_ids", "files", "paths"],
        Tool::ExportFile => &["file_path"],
    }
}

pub const SHARED_NAMES: [&str; 2] = ["sessionId", "persistenceMode"];

/// A misspelt `sessionId` would otherwise put a call in another sandbox without a word.
pub fn note_unknown(tool: Tool, arguments: &Value) -> Option<Notice> {
    let is_known = |name: &str| names(tool).contains(&name) || SHARED_NAMES.contains(&name);
    let unknown = arguments.as_object()?.keys().find(|name| !is_known(name))?;
    let message = format!(
        "The argument {:?} was ignored: this tool has none of that name.",
        shortened(unknown)
    );
    Some(Notice::new(NoticeKind::Hint, message))
}

pub fn parse(
    server: &Server,
    tool: Tool,
    arguments: &Value,
    default: Option<&SessionId>,
) -> Result<Call, Failure> {
    if !arguments.is_object() && !arguments.is_null() {
        return Err(Failure::invalid("arguments must be an object"));
    }
    let arguments = Arguments(arguments);
    let usual = if tool == Tool::SandboxExec {
        server.exec_defaults.persistence
    } else {
        Persistence::Session
    };
    let persistence =
        arguments.optional("persistenceMode", "\"ephemeral\", \"session\" or \"persistent\"")?;
    let named = arguments.optional::<String>("sessionId", "a string")?.unwrap_or_default();
    let sandbox = match persistence.unwrap_or(usual) {
        Persistence::Ephemeral => SandboxId::ephemeral(),
        Persistence::Persistent => SandboxId::Persistent,
        Persistence::Session => SandboxId::Session(
            SessionId::parse(&named)?
                .or_else(|| default.cloned())
                .unwrap_or_else(SessionId::random),
        ),
    };
    let action = match tool {
        Tool::SandboxExec => arguments.exec(server.exec_defaults)?.into(),
        Tool::ExecuteCode => {
            let language =
                arguments.language([Language::Python, Language::JavaScript, Language::Go])?;
            arguments.run(Mode::Script, language, "code")?.into()
        }
        Tool::ExecuteCommand => arguments.run(Mode::Script, Language::Shell, "command")?.into(),
        Tool::ExecutePython => arguments.cell(Language::Python)?.into(),
        Tool::ExecuteJavascript => arguments.cell(Language::JavaScript)?.into(),
        Tool::UploadFiles => arguments.upload(server.on_stdio)?.into(),
        Tool::ExportFile => {
            Action::Export(arguments.required("file_path", "a path such as \"report.csv\"")?)
        }
    };
    Ok(Call::new(sandbox, action))
}

struct Arguments<'a>(&'a Value);

impl Arguments<'_> {
    fn optional<T: DeserializeOwned>(
        &self,
        name: &str,
        expected: &str,
    ) -> Result<Option<T>, Failure> {
        let value = &self.0[name];
        // Some hosts send every argument as a string of JSON.
        let unquoted = || serde_json::from_str(value.as_str()?).ok();
        Option::deserialize(value).ok().or_else(unquoted).ok_or_else(|| {
            Failure::invalid(format!(
                "{name} must be {expected}, not {}",
                shortened(&value.to_string())
            ))
        })
    }

    fn required<T: DeserializeOwned>(&self, name: &str, expected: &str) -> Result<T, Failure> {
        self.optional(name, expected)?
            .ok_or_else(|| Failure::invalid(format!("{name} is required: {expected}")))
    }

    fn strings(&self, name: &str, example: &str) -> Result<Vec<String>, Failure> {
        Ok(self
            .optional(name, &format!("a list of strings such as [\"{example}\"]"))?
            .unwrap_or_default())
    }

    fn language(&self, allowed: [Language; 3]) -> Result<Language, Failure> {
        let expected = format!("\"{}\", \"{}\" or \"{}\"", allowed[0], allowed[1], allowed[2]);
        let name: String = self.required("language", &expected)?;
        let known = allowed.into_iter().find(|language| language.name() == name);
        known.ok_or_else(|| {
            Failure::invalid(format!("language must be {expected}, not {:?}", shortened(&name)))
        })
    }

    fn exec(&self, defaults: ExecDefaults) -> Result<Run, Failure> {
        const EXPECTED: &str = "a whole number of milliseconds, at least 1000";
        let language = self.language([Language::Python, Language::JavaScript, Language::Shell])?;
        let run = Run::new(Mode::Exec, language, self.required::<String>("code", "a string")?);
        let timeout = match self.optional::<f64>("timeoutMs", EXPECTED)? {
            Some(ms) if ms < 1000.0 || ms.fract() != 0.0 => {
                return Err(Failure::invalid(format!("timeoutMs must be {EXPECTED}")));
            }
            Some(ms) => Some(seconds(ms / 1000.0)),
            None => defaults.timeout,
        };
        Ok(run.timeout(timeout.unwrap_or(Mode::Exec.default_timeout())))
    }

    fn run(&self, mode: Mode, language: Language, source: &str) -> Result<Run, Failure> {
        let code: String = match (mode, self.optional(source, "a string")?) {
            (Mode::Cell { reset: true }, code) => code.unwrap_or_default(),
            (_, code) => {
                code.ok_or_else(|| Failure::invalid(format!("{source} is required: a string")))?
            }
        };
        let run = Run::new(mode, language, code).libraries(self.strings("libraries", "pandas")?);
        Ok(match self.optional("timeout", "a number of seconds such as 30")? {
            Some(timeout) => run.timeout(seconds(timeout)),
            None => run,
        })
    }

    fn cell(&self, language: Language) -> Result<Run, Failure> {
        let reset = self.optional("reset", "true or false")?.unwrap_or(false);
        self.run(Mode::Cell { reset }, language, "code")
    }

    fn upload(&self, on_stdio: bool) -> Result<Upload, Failure> {
        #[derive(Deserialize)]
        struct File {
            name: String,
            content: String,
            encoding: Option<Encoding>,
        }
        #[derive(Deserialize, PartialEq)]
        #[serde(rename_all = "lowercase")]
        enum Encoding {
            #[serde(alias = "utf-8")]
            Utf8,
            Base64,
        }
        const FILES: &str = r#"a list such as [{"name": "a.txt", "content": "hi", "encoding": "utf8" or "base64"}]"#;

        let mut upload = Upload::of_ids(self.strings("file_ids", "ID")?);
        upload.host_paths = self.strings("paths", "data.csv")?;
        if !on_stdio && !upload.host_paths.is_empty() {
            return Err(Failure::invalid(
                "paths needs Sandbridge on the user's machine. Call upload_files with no source to get an upload link",
            ));
        }
        let files = self.optional::<Vec<File>>("files", FILES)?.into_iter().flatten();
        upload.files.extend(files.map(|File { name, content, encoding }| InlineFile {
            name,
            content,
            base64: encoding == Some(Encoding::Base64),
        }));
        Ok(upload)
    }
}

/// What no duration can hold becomes zero or the longest, for the limits to refuse or clamp.
pub(crate) fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
}
