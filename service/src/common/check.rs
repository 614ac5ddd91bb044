//! Refuses a call that is malformed or past a limit, before any sandbox is started for it.

use std::collections::HashSet;
use std::time::Duration;

use sandbridge_protocol::guest::{JobId, Position};
use sandbridge_protocol::{
    Action, Call, Export, Failure, Language, ManageJob, ManageSession, Mode, Program, ReadBytes,
    Run, SandboxId, Upload, WriteBytes, millis,
};

use crate::notices;
use crate::settings::{self, Settings};
use crate::text::shortened;

const MAX_LIBRARIES: usize = 100;
const MAX_LIBRARY: usize = 500;
const MAX_GLOBS: usize = 100;
const MAX_PATH: usize = 1024;
const MAX_FILE_NAME: usize = 255;

/// Refuses `call` if it is malformed or past a limit. A timeout that is not refused is clamped to the limit.
pub fn check(call: &mut Call, settings: &Settings) -> Result<(), Failure> {
    match &mut call.action {
        Action::Run(run) => {
            check_input(run, call.sandbox.is_ephemeral(), settings)?;
            check_for_programs(run, settings)?;
            check_run(run, settings)
        }
        Action::Upload(upload) => check_upload(upload),
        Action::Export(export) => check_export(export),
        Action::ReadFile(file) => check_path(&file.path),
        Action::EditFile(edit) if edit.old_text.as_deref() == Some("") => Err(Failure::invalid(
            "old_text is empty. Give the text to replace, or give content to write the whole file",
        )),
        Action::EditFile(edit) => check_path(&edit.path),
        Action::WriteBytes(file) if file.size > settings.max_file_size.0 => {
            Err(notices::file_too_large(settings)
                .about(format!("{:?} cannot be written", shortened(&file.path))))
        }
        Action::ReadBytes(ReadBytes { path, .. }) | Action::WriteBytes(WriteBytes { path, .. }) => {
            check_path(path)
        }
        Action::ManageJob(request) => {
            check_size("input", request.input.as_deref(), settings)?;
            job_and_position(request).map(drop)
        }
        Action::AnswerJob(request) => request.job_id.parse::<JobId>().map(drop),
        Action::ManageSession(ManageSession::Fork { to }) => check_fork(&call.sandbox, to),
        Action::Preview(_) if settings.no_previews => Err(Failure::refused(format!(
            "previews are off: {} is set",
            settings::name("no_previews")
        ))),
        Action::ManageSession(_) | Action::Preview(_) => Ok(()),
    }
}

fn check_fork(from: &SandboxId, to: &SandboxId) -> Result<(), Failure> {
    match to {
        _ if to == from => Err(notices::session_exists(to)),
        SandboxId::Session(_) => Ok(()),
        SandboxId::Ephemeral(_) | SandboxId::Persistent => {
            Err(Failure::invalid("a fork must be a session"))
        }
    }
}

fn check_export(Export { path, exclude }: &Export) -> Result<(), Failure> {
    if exclude.len() > MAX_GLOBS || exclude.iter().any(|glob| glob.len() > MAX_PATH) {
        return Err(Failure::invalid(format!(
            "exclude takes at most {MAX_GLOBS} globs, of {MAX_PATH} bytes each"
        )));
    }
    check_path(path)
}

fn check_path(path: &str) -> Result<(), Failure> {
    if path.is_empty() || path.len() > MAX_PATH || path.contains('\0') {
        return Err(Failure::invalid(format!(
            "file_path must be a path of 1 to {MAX_PATH} bytes, none of them zero"
        )));
    }
    Ok(())
}

fn check_size(what: &str, text: Option<&str>, settings: &Settings) -> Result<(), Failure> {
    match text.map(str::len).filter(|length| *length > settings.max_code_size.bytes()) {
        None => Ok(()),
        Some(length) => Err(Failure::too_large(format!(
            "{what} is {length} bytes; the limit is {}. Put data in a file, or raise {}",
            settings.max_code_size,
            settings::name("max_code_size"),
        ))),
    }
}

fn check_input(run: &Run, is_ephemeral: bool, settings: &Settings) -> Result<(), Failure> {
    if run.interactive && run.stdin.as_ref().is_some_and(|text| !text.is_empty()) {
        return Err(Failure::invalid(
            "give stdin or interactive, not both. An interactive job takes its input from manage_job",
        ));
    }
    if is_ephemeral && run.asks_for_job() {
        return Err(Failure::invalid(
            "an ephemeral sandbox ends with its call, so it cannot hold a job. Use a session for wait and interactive",
        ));
    }
    check_size("stdin", run.stdin.as_deref(), settings)
}

/// Checks the parts of `run` that only programs use.
fn check_for_programs(run: &Run, settings: &Settings) -> Result<(), Failure> {
    let has_other_input = run.stdin.is_some() || run.asks_for_job() || run.mode.rules().is_cell;
    if run.stdin_follows && has_other_input {
        return Err(Failure::invalid(
            "input that follows its call is only for a fresh process that has no other, and is no job",
        ));
    }
    if run.max_output.is_some_and(|limit| !run.whole_output || limit > settings.max_file_size.0) {
        return Err(Failure::invalid(format!(
            "the limit on whole output may be at most {}, which is set by {}",
            settings.max_file_size,
            settings::name("max_file_size")
        )));
    }
    match &run.program {
        Some(_) if (run.mode, run.language, &*run.code) != (Mode::Raw, Language::Shell, "") => {
            Err(Failure::invalid("a run has either code or an argument list"))
        }
        Some(program) => check_program(program, settings),
        None => Ok(()),
    }
}

fn check_program(
    Program { argv, cwd, env, max_memory }: &Program,
    settings: &Settings,
) -> Result<(), Failure> {
    let mut texts = argv.iter().chain(cwd).chain(env.keys()).chain(env.values());
    let problem = if argv.is_empty() {
        "argv is empty: it must name a program".to_owned()
    } else if let Some(text) = texts.find(|text| text.contains('\0')) {
        format!("{:?} has a zero byte, which no argument, path or variable can", shortened(text))
    } else if let Some(name) = env.keys().find(|name| name.is_empty() || name.contains('=')) {
        format!("{:?} cannot be the name of a variable", shortened(name))
    } else if max_memory.is_some_and(|limit| limit == 0 || limit > settings.max_memory.0) {
        let setting = settings::name("max_memory");
        format!(
            "a run's memory must be above 0 and at most {}, the limit set by {setting}",
            settings.max_memory
        )
    } else {
        return Ok(());
    };
    Err(Failure::invalid(problem))
}

/// Parses the job and the cursor that `request` names. `None` means that it asks for the list of jobs.
pub(crate) fn job_and_position(
    request: &ManageJob,
) -> Result<Option<(JobId, Option<Position>)>, Failure> {
    let Some(job) = request.job_id.as_deref().map(str::parse).transpose()? else {
        let needs_job = request.stop || request.input.is_some() || request.cursor.is_some();
        let refusal =
            "input, stop and cursor need a jobId. With none of them, the session's jobs are listed";
        return if needs_job { Err(Failure::invalid(refusal)) } else { Ok(None) };
    };
    let position = request.cursor.as_deref().map(|cursor| Position::parse(job, cursor));
    Ok(Some((job, position.transpose()?)))
}

fn check_run(run: &mut Run, settings: &Settings) -> Result<(), Failure> {
    check_size("the code", Some(&run.code), settings)?;
    if run.mode.rules().is_cell && !matches!(run.language, Language::Python | Language::JavaScript)
    {
        return Err(Failure::invalid("cells are for Python and JavaScript"));
    }
    let requested = run.requested_timeout();
    let clamps = run.mode.rules().clamps_timeout;
    let (cap, setting) = if run.asks_for_job() {
        (settings.job_time(), "max_job_time")
    } else {
        (settings.max_timeout, "max_timeout")
    };
    if !clamps && run.timeout_ms.is_some() && (requested.is_zero() || requested > cap) {
        let advice = if setting == "max_timeout" && !run.whole_output {
            notices::pointer_to_wait(run.mode)
        } else {
            ""
        };
        return Err(Failure::invalid(format!(
            "timeout must be above 0 and at most {} seconds, the limit set by {}.{advice}",
            cap.as_secs_f64(),
            settings::name(setting),
        )));
    }
    let floor = if clamps { Duration::from_secs(1) } else { Duration::ZERO };
    // A default timeout that is within the limit stays unset, so that a bridge with a lower limit can still lower it.
    let wants_longest = (run.asks_for_job() || run.whole_output) && run.timeout_ms.is_none();
    if !(floor..=cap).contains(&requested) && !wants_longest {
        run.timeout_ms = Some(millis(requested.max(floor).min(cap)));
    }
    check_libraries(run, settings)
}

fn check_libraries(run: &mut Run, settings: &Settings) -> Result<(), Failure> {
    if run.libraries.is_empty() {
        return Ok(());
    }
    if !run.mode.rules().packages || run.language == Language::Shell {
        return Err(Failure::invalid("libraries are for Python, JavaScript and Go code"));
    }
    if settings.no_packages && !settings.allow_network {
        let setting = settings::name("no_packages");
        return Err(Failure::refused(format!("libraries cannot be installed: {setting} is set")));
    }
    if run.libraries.len() > MAX_LIBRARIES {
        return Err(Failure::invalid(format!("at most {MAX_LIBRARIES} libraries fit in one call")));
    }
    for library in &mut run.libraries {
        *library = library.trim().to_owned();
        if !(1..=MAX_LIBRARY).contains(&library.len())
            || library.starts_with('-')
            || library.contains(char::is_control)
        {
            return Err(Failure::invalid(format!(
                "libraries: {:?} is not a package name such as \"pandas\" or \"pandas>=2\"",
                shortened(library)
            )));
        }
    }
    Ok(())
}

fn check_upload(upload: &Upload) -> Result<(), Failure> {
    upload.files.iter().try_for_each(|file| check_file_name(&file.name))
}

/// Refuses a file name that is malformed or too long. It may include directories, but none that leads upward.
pub(crate) fn check_file_name(name: &str) -> Result<(), Failure> {
    let is_bad = |part: &str| matches!(part, "" | "." | "..") || part.len() > MAX_FILE_NAME;
    if name.len() > MAX_PATH || name.contains('\0') || name.split('/').any(is_bad) {
        return Err(Failure::invalid(format!(
            "{:?} is not a file name: use a relative name such as \"data.csv\", without \"..\" and \
             of at most {MAX_FILE_NAME} bytes",
            shortened(name)
        )));
    }
    Ok(())
}

pub(crate) fn check_distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<(), Failure> {
    let mut seen = HashSet::new();
    names.into_iter().find(|name| !seen.insert(*name)).map_or(Ok(()), |name| {
        Err(Failure::invalid(format!("two files are named {name:?}; one would replace the other")))
    })
}
