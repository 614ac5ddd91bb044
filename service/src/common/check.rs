//! Refuses a call that is malformed or past a limit, before any sandbox is started for it.

use std::collections::HashSet;
use std::time::Duration;

use sandbridge_protocol::guest::{JobId, Position};
use sandbridge_protocol::{
    Action, Call, Export, Failure, Language, ManageJob, ManageSession, Run, SandboxId, Upload,
    millis,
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
            check_run(run, settings)
        }
        Action::Upload(upload) => check_upload(upload),
        Action::Export(export) => check_export(export),
        Action::ReadFile(file) => check_path(&file.path),
        Action::EditFile(edit) if edit.old_text.as_deref() == Some("") => Err(Failure::invalid(
            "old_text is empty. Give the text to replace, or give content to write the whole file",
        )),
        Action::EditFile(edit) => check_path(&edit.path),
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
        return Err(Failure::invalid(format!("file_path must be a path of 1 to {MAX_PATH} bytes")));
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
        let advice = if setting == "max_timeout" { notices::pointer_to_wait(run.mode) } else { "" };
        return Err(Failure::invalid(format!(
            "timeout must be above 0 and at most {} seconds, the limit set by {}.{advice}",
            cap.as_secs_f64(),
            settings::name(setting),
        )));
    }
    let floor = if clamps { Duration::from_secs(1) } else { Duration::ZERO };
    // A default timeout that is within the limit stays unset, so that a bridge with a lower limit can still lower it.
    let is_jobs_default = run.asks_for_job() && run.timeout_ms.is_none();
    if !(floor..=cap).contains(&requested) && !is_jobs_default {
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
