//! Writes changes as a patch that `git apply` takes.

use std::fmt::Write as _;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha1::{Digest, Sha1};
use similar::{Algorithm, ChangeTag, capture_diff_slices_deadline, group_diff_ops};

use super::state::{Change, State};
use super::store::Store;

const CONTEXT: usize = 3;
/// How long to look for the smallest difference in one file. After that a larger one will do.
const PATIENCE: Duration = Duration::from_secs(2);
const LINK: u32 = 0o120_000;

/// One side of a change, as Git sees it.
#[derive(PartialEq)]
struct Blob {
    mode: u32,
    bytes: Vec<u8>,
}

/// The patch for `change`. It is empty for what Git cannot show: a directory, a private mode or an unstored file.
pub fn patch(store: &Store, change: &Change) -> Result<Vec<u8>> {
    let blob = |state: &Option<State>| {
        anyhow::Ok(match state {
            Some(State::File { mode, content }) => Some(Blob {
                mode: if mode & 0o100 == 0 { 0o100_644 } else { 0o100_755 },
                bytes: store.content(content)?,
            }),
            Some(State::Link { target }) => Some(Blob { mode: LINK, bytes: target.clone() }),
            _ => None,
        })
    };
    let mut text = Vec::new();
    match (blob(&change.before)?, blob(&change.after)?) {
        (old, new)
            if old == new || change.states().any(|it| matches!(it, State::Unstored { .. })) => {}
        (Some(old), Some(new)) if (old.mode == LINK) != (new.mode == LINK) => {
            write_file(&mut text, &change.path, Some(&old), None)?;
            write_file(&mut text, &change.path, None, Some(&new))?;
        }
        (old, new) => write_file(&mut text, &change.path, old.as_ref(), new.as_ref())?,
    }
    Ok(text)
}

fn write_file(
    out: &mut Vec<u8>,
    path: &Path,
    old: Option<&Blob>,
    new: Option<&Blob>,
) -> Result<()> {
    let [old_name, new_name] = ["a", "b"].map(|side| quoted(&Path::new(side).join(path)));
    writeln!(out, "diff --git {old_name} {new_name}")?;
    let mut same_mode = String::new();
    match (old.map(|it| it.mode), new.map(|it| it.mode)) {
        (Some(old), Some(new)) if old == new => same_mode = format!(" {old:o}"),
        (Some(old), Some(new)) => writeln!(out, "old mode {old:o}\nnew mode {new:o}")?,
        (Some(old), None) => writeln!(out, "deleted file mode {old:o}")?,
        (None, new) => writeln!(out, "new file mode {:o}", new.unwrap_or_default())?,
    }
    let [old_bytes, new_bytes] = [old, new].map(|blob| blob.map_or(&[][..], |it| &it.bytes));
    if old_bytes == new_bytes {
        return Ok(());
    }
    if old_bytes.contains(&0) || new_bytes.contains(&0) {
        writeln!(out, "index {}..{}{same_mode}\nGIT binary patch", git_id(old), git_id(new))?;
        return [new_bytes, old_bytes].into_iter().try_for_each(|bytes| write_binary(out, bytes));
    }
    let name = |blob: Option<_>, name| if blob.is_some() { name } else { "/dev/null".to_owned() };
    writeln!(out, "--- {}\n+++ {}", name(old, old_name), name(new, new_name))?;
    write_hunks(out, old_bytes, new_bytes)
}

fn write_hunks(out: &mut Vec<u8>, old: &[u8], new: &[u8]) -> Result<()> {
    let [old, new] =
        [old, new].map(|bytes| bytes.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
    let steps = capture_diff_slices_deadline(
        Algorithm::Patience,
        &old,
        &new,
        Some(Instant::now() + PATIENCE),
    );
    let (mut old_line, mut new_line) = (0, 0);
    for hunk in group_diff_ops(steps, CONTEXT) {
        let lines: Vec<_> = hunk.iter().flat_map(|step| step.iter_changes(&old, &new)).collect();
        let count = |other| lines.iter().filter(|line| line.tag() != other).count();
        let (old_count, new_count) = (count(ChangeTag::Insert), count(ChangeTag::Delete));
        // Each side has the same unchanged lines between two hunks.
        let skipped =
            lines.iter().find_map(similar::Change::old_index).map_or(0, |first| first - old_line);
        (old_line, new_line) = (old_line + skipped, new_line + skipped);
        let span = |before: usize, count| format!("{},{count}", before + usize::from(count > 0));
        writeln!(out, "@@ -{} +{} @@", span(old_line, old_count), span(new_line, new_count))?;
        (old_line, new_line) = (old_line + old_count, new_line + new_count);
        for line in lines {
            write!(out, "{}", line.tag())?;
            out.extend(line.value());
            if !line.value().ends_with(b"\n") {
                out.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
    Ok(())
}

/// Writes `bytes` compressed and in Git's base 85, in lines that each begin with a letter for their length.
fn write_binary(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    const DIGITS: &[u8; 85] =
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    writeln!(out, "literal {}", bytes.len())?;
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes)?;
    for line in encoder.finish()?.chunks(52) {
        out.push(DIGITS[9 + line.len()]);
        for group in line.chunks(4) {
            let number =
                u32::from_be_bytes(std::array::from_fn(|at| group.get(at).copied().unwrap_or(0)));
            out.extend(
                (0..5).rev().map(|place| DIGITS[(number / 85_u32.pow(place) % 85) as usize]),
            );
        }
        out.push(b'\n');
    }
    Ok(writeln!(out)?)
}

fn git_id(blob: Option<&Blob>) -> String {
    let hash = |blob: &Blob| {
        Sha1::new()
            .chain_update(format!("blob {}\0", blob.bytes.len()))
            .chain_update(&blob.bytes)
            .finalize()
    };
    let id: [u8; 20] = blob.map(hash).unwrap_or_default().into();
    id.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

/// `path` as Git writes it: in quotes, with octal escapes, unless it is plain.
fn quoted(path: &Path) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let bytes = path.as_os_str().as_bytes();
    if bytes.iter().all(is_plain) {
        return path.display().to_string();
    }
    let escaped = |byte: &u8| {
        if is_plain(byte) || *byte == b' ' {
            char::from(*byte).into()
        } else {
            format!("\\{byte:03o}")
        }
    };
    format!("\"{}\"", bytes.iter().map(escaped).collect::<String>())
}
