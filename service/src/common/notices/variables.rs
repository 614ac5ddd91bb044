//! Notices about which of Python's variables were saved, restored or lost.

use sandbridge_protocol::guest::{Loss, Lost, Variables};
use sandbridge_protocol::{Notice, NoticeKind};

use crate::settings::{Settings, name};
use crate::text::shortened;

/// How many distinct reasons for lost variables a notice gives, since a sandbox can produce any number.
const MAX_REASONS: usize = 20;

pub(crate) fn loaded(variables: &Variables, settings: &Settings) -> Notice {
    Notice::new(NoticeKind::Resumed, sentences(variables, "back", settings))
}

/// Says which variables survived and which were lost. `fate` completes the phrase "Python's variables are".
pub(super) fn sentences(variables: &Variables, fate: &str, settings: &Settings) -> String {
    let Variables { kept, lost, unnamed, changed, failure } = variables;
    if let Some(failure) = failure {
        return format!("Python's variables are gone: {}.", reason(failure, settings));
    }
    let changes = match &changed[..] {
        [] => String::new(),
        changed => {
            format!(" These are not as they were: {}.", by_reason(changed, settings).join("; "))
        }
    };
    if lost.is_empty() {
        return format!("Python's variables, imports, functions and classes are {fate}.{changes}");
    }
    let mut groups = by_reason(lost, settings);
    groups.extend((*unnamed > 0).then(|| format!("and {unnamed} more")));
    let rest = if *kept == 0 { String::new() } else { format!(" The others are {fate}.") };
    format!("These Python variables are gone: {}.{rest}{changes}", groups.join("; "))
}

/// For each reason, the names that it applies to and then the reason.
fn by_reason(lost: &[Lost], settings: &Settings) -> Vec<String> {
    let mut groups: Vec<(Option<&Loss>, Vec<&str>)> = Vec::new();
    for lost in lost.iter().take(Variables::MAX_NAMED) {
        let is_known = groups.iter().any(|(why, _)| *why == Some(&lost.why));
        let why = Some(&lost.why).filter(|_| is_known || groups.len() < MAX_REASONS);
        let name = &lost.name[..lost.name.floor_char_boundary(Variables::MAX_NAME)];
        match groups.iter_mut().find(|(theirs, _)| *theirs == why) {
            Some((_, names)) => names.push(name),
            None => groups.push((why, vec![name])),
        }
    }
    let worded = |(why, names): &(Option<&Loss>, Vec<&str>)| {
        let why = why.map_or_else(|| "other errors".to_owned(), |why| reason(why, settings));
        format!("{} ({why})", names.join(", "))
    };
    groups.iter().map(worded).collect()
}

fn reason(loss: &Loss, settings: &Settings) -> String {
    match loss {
        Loss::TooLarge => {
            format!("no room within {} or {}", name("max_variables_size"), name("max_disk"))
        }
        Loss::TooSlow => format!(
            "too slow for the {} s of {}",
            settings.variables_timeout.as_secs_f64(),
            name("variables_timeout")
        ),
        Loss::Crashed => "Python crashed or ran out of memory".to_owned(),
        Loss::OtherPython => {
            "needs code from another version of Python; define it again".to_owned()
        }
        Loss::Busy => "a cell would not stop".to_owned(),
        Loss::Reset => "this cell has reset them".to_owned(),
        Loss::Shared => "shares an object with another that is gone".to_owned(),
        Loss::Error(words) => shortened(words).to_owned(),
    }
}
