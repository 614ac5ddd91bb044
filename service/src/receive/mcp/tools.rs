//! The tools: each one's name, and how its arguments become a call.

use std::time::Duration;

use sandbridge_protocol::{
    Action, Call, EditFile, Export, InlineFile, Language, ManageJob, ManageSession, Mode, Preview,
    ReadFile, Run, SandboxId, SessionId, Upload, millis,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{Arguments, Parameter, seconds};
use super::{Server, annotations, descriptions};
use crate::{ReceivedCall, settings};

/// The `persistenceMode` argument: which kind of sandbox a call runs in.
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

/// Declares [`Tool`], so that none can be left out of the list of all.
macro_rules! tools {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Tool {
            $($variant,)*
        }

        impl Tool {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

tools! {
    SandboxExec = "sandbox_exec",
    ExecuteCode = "execute_code",
    ExecuteCommand = "execute_command",
    ExecutePython = "execute_python",
    ExecuteJavascript = "execute_javascript",
    UploadFiles = "upload_files",
    ExportFile = "export_file",
    ManageJob = "manage_job",
    ReadFile = "read_file",
    EditFile = "edit_file",
    ManageSession = "manage_session",
    PreviewPort = "preview_port",
}

impl Tool {
    pub(crate) fn definition(self, server: &Server) -> Value {
        let mut arguments = Arguments::new(&Value::Null);
        self.read(&mut arguments, server, &SessionId::shared_default());
        let description = descriptions::of(self, server);
        let schema = arguments.into_schema();
        json!({"name": self.name(), "description": description, "inputSchema": schema})
    }

    /// The tool's entry in `tools/list`. Without a default session, a model must name one or it would get a new one each time.
    pub(super) fn listing(self, server: &Server, has_default_session: bool) -> Value {
        let mut listing = self.definition(server);
        listing["title"] = annotations::title(self).into();
        listing["annotations"] = annotations::hints(self, server);
        if matches!(self, Self::ExecuteCommand | Self::ExecutePython) {
            // Claude Code otherwise shows a model only the tool's name.
            listing["_meta"] = json!({"anthropic/alwaysLoad": true});
        }
        let schema = &mut listing["inputSchema"];
        if !has_default_session && self != Self::SandboxExec {
            let help = "Make up a name for this task, and pass it in every call.";
            schema["properties"]["sessionId"]["description"] = help.into();
            if let Some(required) = schema["required"].as_array_mut() {
                required.push("sessionId".into());
            }
        }
        listing
    }

    /// Whether to refuse an unknown argument, such as `append`, since ignoring it could destroy something.
    pub(super) fn refuses_unknown_arguments(self) -> bool {
        matches!(self, Self::EditFile | Self::UploadFiles | Self::ManageSession)
    }

    /// Builds a call from `arguments`. The call is valid only if `arguments` has recorded no error. `usual` is the
    /// session for a call that names none.
    pub(super) fn read(
        self,
        arguments: &mut Arguments,
        server: &Server,
        usual: &SessionId,
    ) -> ReceivedCall {
        let mut reader = Reader { arguments, server, local_paths: Vec::new() };
        let mut action = match self {
            Self::SandboxExec => reader.snippet().into(),
            Self::ExecuteCode => reader.program().into(),
            Self::ExecuteCommand => reader.command().into(),
            Self::ExecutePython => reader.cell(Language::Python).into(),
            Self::ExecuteJavascript => reader.cell(Language::JavaScript).into(),
            Self::UploadFiles => reader.upload().into(),
            Self::ExportFile => reader.export().into(),
            Self::ManageJob => reader.job().into(),
            Self::ReadFile => reader.reading().into(),
            Self::EditFile => reader.edit().into(),
            Self::ManageSession => reader.management().into(),
            Self::PreviewPort => reader.preview().into(),
        };
        let persistence = reader.persistence(self);
        let sandbox = reader.sandbox(persistence, usual);
        if let Action::Run(run) = &mut action
            && server.offers_jobs()
            && self != Self::SandboxExec
            && !sandbox.is_ephemeral()
        {
            run.keeps_output = true;
            if let (None, Some(wait)) = (run.wait_ms, server.usual_wait()) {
                run.wait_ms = Some(millis(wait));
                // The caller has not asked for a job, so a lack of room for one must not stop the run.
                run.may_keep_waiting = !run.interactive;
            }
        }
        ReceivedCall { local_paths: reader.local_paths, ..Call::new(sandbox, action).into() }
    }
}

impl settings::Value for Tool {
    fn parse(name: &str) -> Result<Self, String> {
        let names: Vec<_> = Self::ALL.iter().map(|tool| tool.name()).collect();
        let unknown = || format!("{name:?} is not one of {}", names.join(", "));
        Self::ALL.iter().copied().find(|tool| tool.name() == name).ok_or_else(unknown)
    }
}

/// Reads each tool's arguments into its action.
struct Reader<'a, 'given> {
    arguments: &'a mut Arguments<'given>,
    server: &'a Server,
    local_paths: Vec<String>,
}

impl Reader<'_, '_> {
    fn snippet(&mut self) -> Run {
        let code: String = self.arguments.required(Parameter::text("code", "The source to run."));
        let language = self.language(Language::Shell, "The language of the source.");
        let parameter = Parameter::new(
            "timeoutMs",
            json!({"type": "integer", "minimum": 1000}),
            "a whole number of milliseconds, at least 1000",
            &format!("Milliseconds; held to at most {}.", self.server.conditions.max_timeout_ms),
        );
        let whole = |ms: f64| (ms >= 1000.0 && ms.fract() == 0.0).then(|| seconds(ms / 1000.0));
        let timeout =
            self.arguments.converted(parameter, whole).or(self.server.exec_defaults.timeout);
        Run::new(Mode::Exec, language, code)
            .timeout(timeout.unwrap_or(Mode::Exec.default_timeout()))
    }

    fn program(&mut self) -> Run {
        let help = "The program. Go needs `package main` and `func main`.";
        let code: String = self.arguments.required(Parameter::text("code", help));
        let language = self.language(Language::Go, "The language of the program.");
        self.execution(Run::new(Mode::Script, language, code))
    }

    fn command(&mut self) -> Run {
        let command: String =
            self.arguments.required(Parameter::text("command", "The command or script."));
        self.execution(Run::new(Mode::Script, Language::Shell, command))
    }

    fn cell(&mut self, language: Language) -> Run {
        let help = "Clear all variables first. Files and packages stay.";
        let reset = self.arguments.optional(Parameter::switch("reset", help)).unwrap_or(false);
        let code =
            self.arguments.optional(Parameter::text("code", "The cell.").listed_as_required());
        let code: Option<String> = if reset { code } else { self.arguments.insist(code) };
        self.execution(Run::new(Mode::Cell { reset }, language, code.unwrap_or_default()))
    }

    /// Reads the `language` argument, which may be Python, JavaScript or `third`.
    fn language(&mut self, third: Language, help: &str) -> Language {
        let allowed = [Language::Python, Language::JavaScript, third];
        let parameter = Parameter::choice("language", &allowed.map(Language::name), help);
        let find = |name: String| allowed.into_iter().find(|language| language.name() == name);
        let language = self.arguments.converted(parameter.listed_as_required(), find);
        self.arguments.insist(language).unwrap_or(third)
    }

    /// Reads the arguments that the four `execute_*` tools share.
    fn execution(&mut self, mut run: Run) -> Run {
        let help = "Packages to install first, kept for the session, such as [\"pandas\"].";
        let libraries = Parameter::strings("libraries", "pandas", help)
            .listed_if(run.language != Language::Shell);
        run.libraries = self.arguments.optional(libraries).unwrap_or_default();

        let max_timeout = Duration::from_millis(self.server.conditions.max_timeout_ms);
        let job_time = Duration::from_millis(self.server.conditions.max_job_time_ms);
        let has_jobs = self.server.offers_jobs();
        let usual_wait = self.server.usual_wait();
        let usual = run.mode.default_timeout().min(max_timeout).as_secs_f64();
        let cap = max_timeout.as_secs_f64();
        let help = match (usual_wait, has_jobs) {
            (Some(_), _) => {
                format!("Seconds; {} by default and at most.", job_time.as_secs_f64())
            }
            (None, true) => format!(
                "Seconds; {usual} by default and at most {cap}. With `wait`, as long as a job may run."
            ),
            (None, false) => format!("Seconds; {usual} by default and at most {cap}."),
        };
        let timeout = self.arguments.optional(Parameter::seconds("timeout", &help));
        run.timeout_ms = timeout.map(seconds).map(millis);

        let usual = usual_wait
            .map_or_else(String::new, |wait| format!(" {} by default.", wait.as_secs_f64()));
        let help = format!("Seconds after which it goes on as a job.{usual}");
        run.wait_ms = self.wait(Parameter::seconds("wait", &help).listed_if(has_jobs));
        run.stdin = self.arguments.optional(Parameter::text("stdin", "Text for it to read."));
        let help = "Keep its input open, and return a job once it goes quiet.";
        let interactive = Parameter::switch("interactive", help).listed_if(has_jobs);
        run.interactive = self.arguments.optional(interactive).unwrap_or(false);
        if run.asks_for_job() && !has_jobs {
            let setting = settings::name("tools");
            self.arguments.refuse(format!(
                "wait and interactive need manage_job, which {setting} leaves out"
            ));
        }
        run
    }

    fn job(&mut self) -> ManageJob {
        let job_id =
            self.unless_blank("jobId", "The job. Leave it out to list the session's jobs.");
        let help =
            "Seconds to wait for its end, or for an interactive job's next prompt; 0 by default.";
        let wait_ms = self.wait(Parameter::seconds("wait", help));
        let help = "Text to type into an interactive job. End a line with \\n; \\u0003 is Ctrl-C and \\u0004 Ctrl-D.";
        let input = self.unless_blank("input", help);
        let help = "End the job and its processes. A cell keeps its variables.";
        let stop = self.arguments.optional(Parameter::switch("stop", help)).unwrap_or(false);
        let help =
            "Read from here instead: a result's cursor, `start`, or `end` for the last page.";
        let cursor = self.unless_blank("cursor", help);
        ManageJob { job_id, wait_ms, input, stop, cursor, as_bytes: false }
    }

    fn management(&mut self) -> ManageSession {
        let parameter = Parameter::choice(
            "action",
            &["list", "restart", "end", "fork", "checkpoint", "restore"],
            "What to do.",
        );
        let read = |action: String| match &*action {
            "list" => Some(Some(ManageSession::List)),
            "restart" => Some(Some(ManageSession::Restart)),
            "end" => Some(Some(ManageSession::End)),
            "checkpoint" => Some(Some(ManageSession::Checkpoint)),
            "restore" => Some(Some(ManageSession::Restore)),
            _ => (action == "fork").then_some(None),
        };
        let action = self.arguments.converted(parameter.listed_as_required(), read);
        let action = self.arguments.insist(action).unwrap_or(Some(ManageSession::List));
        let to = self.session(Parameter::text("to", "For fork: a sessionId that is not in use."));
        match (action, to) {
            (None, Some(to)) => return ManageSession::Fork { to: SandboxId::Session(to) },
            (Some(action), None) => return action,
            (None, None) => self.arguments.refuse("fork needs `to`, the new session's name"),
            // `to` is refused here, since `end` would otherwise delete a session other than the one meant.
            (Some(_), Some(_)) => {
                self.arguments.refuse("`to` is only for fork. Name the session in sessionId");
            }
        }
        ManageSession::List
    }

    fn preview(&mut self) -> Preview {
        let parameter = Parameter::new(
            "port",
            json!({"type": "integer"}),
            "a port from 1 to 65535",
            "Where it listens.",
        );
        let port = self
            .arguments
            .converted(parameter.listed_as_required(), |port: u16| (port > 0).then_some(port));
        Preview::new(self.arguments.insist(port).unwrap_or_default())
    }

    fn session(&mut self, parameter: Parameter) -> Option<SessionId> {
        let name = SessionId::parse(&self.arguments.optional::<String>(parameter)?);
        name.map_err(|failure| self.arguments.refuse(failure.message)).ok()?
    }

    fn wait(&mut self, parameter: Parameter) -> Option<u64> {
        self.arguments
            .converted(parameter, |wait: f64| (wait >= 0.0).then(|| millis(seconds(wait))))
    }

    /// Reads a text argument, treating an empty one as absent, since some models fill in every argument.
    fn unless_blank(&mut self, name: &'static str, help: &str) -> Option<String> {
        self.arguments
            .optional(Parameter::text(name, help))
            .filter(|text: &String| !text.is_empty())
    }

    fn upload(&mut self) -> Upload {
        let ids = Parameter::strings(
            "file_ids",
            "ID",
            "Ids of files that the user stored on the bridge.",
        );
        let mut upload =
            Upload::of_ids(self.arguments.optional::<Vec<String>>(ids).unwrap_or_default());
        let files = self.arguments.optional::<Vec<File>>(File::parameter());
        upload.files.extend(files.into_iter().flatten().map(InlineFile::from));

        let help = "Files or directories on the user's machine, where the user allowed. A directory comes less what Git ignores.";
        let paths = Parameter::strings("paths", "data.csv", help).listed_if(self.server.on_stdio);
        self.local_paths = self.arguments.optional(paths).unwrap_or_default();
        if !self.server.on_stdio && !self.local_paths.is_empty() {
            self.arguments.refuse(
                "paths needs Sandbridge on the user's machine. Call upload_files with no source to get an upload link",
            );
        }
        upload
    }

    fn export(&mut self) -> Export {
        let path = self.file_path();
        let help = "Globs to leave out of a directory, as in .gitignore.";
        let exclude = self.arguments.optional(Parameter::strings("exclude", "node_modules", help));
        Export { path, exclude: exclude.unwrap_or_default() }
    }

    fn reading(&mut self) -> ReadFile {
        let mut file = ReadFile::new(self.file_path());
        file.offset =
            self.arguments.optional(Parameter::count("offset", "The first line, from 1."));
        file.limit = self.arguments.optional(Parameter::count("limit", "How many lines."));
        let help = "Where to start in the first line, from 1.";
        file.column = self.arguments.optional(Parameter::count("column", help));
        file
    }

    fn edit(&mut self) -> EditFile {
        let path = self.file_path();
        let [content, old_text, new_text] = [
            ("content", "The whole file."),
            ("old_text", "Text that occurs exactly once."),
            ("new_text", "What replaces it."),
        ]
        .map(|(name, help)| self.arguments.optional::<String>(Parameter::text(name, help)));
        // Unused arguments may be empty strings, since some models fill in every argument.
        match (content.as_deref(), old_text.as_deref(), new_text.as_deref()) {
            (Some(content), None, None) | (Some(content), Some(""), Some("")) => {
                EditFile::write(path, content)
            }
            (None | Some(""), Some(old), Some(new)) => EditFile::replace(path, old, new),
            _ => {
                self.arguments.refuse("give either content, or both old_text and new_text");
                EditFile::write(path, "")
            }
        }
    }

    fn file_path(&mut self) -> String {
        let schema = json!({"type": "string"});
        let expected = "a path such as \"report.csv\"";
        self.arguments.required(Parameter::new(
            "file_path",
            schema,
            expected,
            "A path in the workspace or /tmp.",
        ))
    }

    fn persistence(&mut self, tool: Tool) -> Persistence {
        const NAME: &str = "persistenceMode";
        if tool == Tool::SandboxExec {
            let help = "`ephemeral` is a new sandbox for this call, `session` keeps files under \
                sessionId, and `persistent` is the user's one lasting workspace.";
            let parameter = Parameter::choice(NAME, &["ephemeral", "session", "persistent"], help);
            return self
                .arguments
                .optional(parameter)
                .unwrap_or(self.server.exec_defaults.persistence);
        }
        if matches!(
            tool,
            Tool::ExecuteCode
                | Tool::ExecuteCommand
                | Tool::ExecutePython
                | Tool::ExecuteJavascript
        ) {
            let help = "`ephemeral` is a new sandbox for this call alone.";
            let parameter = Parameter::choice(NAME, &["ephemeral", "session", "persistent"], help);
            return self.arguments.optional(parameter).unwrap_or_default();
        }
        let help = "`persistent` reaches sandbox_exec's persistent workspace.";
        let moves_files = matches!(tool, Tool::UploadFiles | Tool::ExportFile);
        let is_of_use = moves_files && self.server.tools.contains(&Tool::SandboxExec);
        let parameter = Parameter::choice(NAME, &["session", "persistent"], help);
        self.arguments.optional(parameter.listed_if(is_of_use)).unwrap_or_default()
    }

    fn sandbox(&mut self, persistence: Persistence, usual: &SessionId) -> SandboxId {
        let help = if self.server.on_stdio {
            "Leave it out for the usual session."
        } else {
            "Reuse the one that an earlier result gave."
        };
        let parameter = Parameter::text("sessionId", help);
        let unused = match persistence {
            Persistence::Ephemeral => SandboxId::ephemeral(),
            Persistence::Persistent => SandboxId::Persistent,
            Persistence::Session => {
                return SandboxId::Session(
                    self.session(parameter).unwrap_or_else(|| usual.clone()),
                );
            }
        };
        self.arguments.optional::<String>(parameter);
        unused
    }
}

/// One entry of the `files` argument of `upload_files`.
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

impl File {
    fn parameter() -> Parameter {
        let mut fields = Arguments::new(&Value::Null);
        fields.required::<String>(Parameter::text("name", "The file's name."));
        fields.required::<String>(Parameter::text("content", "Its content."));
        let help = "How the content is written; utf8 by default.";
        fields.optional::<Encoding>(Parameter::choice("encoding", &["utf8", "base64"], help));
        Parameter::new(
            "files",
            json!({"type": "array", "items": fields.into_schema()}),
            r#"a list such as [{"name": "a.txt", "content": "hi", "encoding": "utf8" or "base64"}]"#,
            "Small files, given inline.",
        )
    }
}

impl From<File> for InlineFile {
    fn from(File { name, content, encoding }: File) -> Self {
        Self { name, content, base64: encoding == Some(Encoding::Base64) }
    }
}
