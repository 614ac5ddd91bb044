//! Notices about files that were read, uploaded or exported.

use sandbridge_protocol::guest::Excerpt;
use sandbridge_protocol::{Failure, Notice, NoticeKind};

/// The notices for an excerpt that was cut, is past the end or is not UTF-8. `first` is the line that was asked for.
pub(crate) fn about_excerpt(excerpt: &Excerpt, first: u64) -> Vec<Notice> {
    let lines = excerpt.lines;
    let cut = excerpt.cut_at.map(|(line, column)| {
        if line <= first {
            format!("Line {first} of {lines} is longer than a page. Go on with offset {first} and column {column}.")
        } else {
            format!("These are lines {first} to {} of {lines}. Go on with offset {line}.", line - 1)
        }
    });
    let past_end = (first > lines.max(1)).then(|| format!("The file has only {lines} lines."));
    let lossy = excerpt.is_lossy.then(|| {
        "The file is not UTF-8, so \u{fffd} stands for some of its bytes. An edit leaves them as they are.".to_owned()
    });
    let hints = past_end.into_iter().chain(lossy).map(|hint| Notice::new(NoticeKind::Hint, hint));
    cut.map(|cut| Notice::new(NoticeKind::Truncated, cut)).into_iter().chain(hints).collect()
}

/// The notice for a picture that is shown smaller than it is, since positions in it then differ from the file's.
pub(crate) fn scaled(real: [u32; 2], shown: [u32; 2]) -> Option<Notice> {
    let message = format!(
        "The picture is {}×{}, and is shown at {}×{}. To see a detail, crop it with code.",
        real[0], real[1], shown[0], shown[1]
    );
    (real != shown).then(|| Notice::new(NoticeKind::Hint, message))
}

pub(crate) fn left_out_of_archive(count: u64) -> Notice {
    let message = format!(
        "The archive leaves out {count} entries: pipes, devices, or links that lead out of it to \
         something other than a file in the workspace."
    );
    Notice::new(NoticeKind::Truncated, message)
}

/// Adds to an upload's `failure` the files that had already been `written`.
pub(crate) fn half_uploaded(mut failure: Failure, written: &[String]) -> Failure {
    if !written.is_empty() {
        failure.message =
            format!("{}. These were written before it, and stay: {written:?}", failure.message);
    }
    failure
}
