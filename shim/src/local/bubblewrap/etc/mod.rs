//! A copy of the part of `/etc` that is no secret, which installed programs need in order to start.
//!
//! That anyone may read a file is not enough, since people put passwords in such files as Maven's `settings.xml`.
//! It must also be a package's, and either:
//!
//! - be as the package shipped it, and so be what anybody gets by installing the same; or
//! - be a part of the program itself, which links to it as Java does to `java.security`, and mention no credential.
//!
//! A link is copied if it leads to something that the sandbox is shown.

mod packages;

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use sandbridge_guest::dir_tree;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use super::system::{Entry, PROGRAMS, System};
use crate::data_dir;
use crate::machine::Machine;
use packages::Packages;

const ETC: &str = "/etc";
const LARGEST_FILE: u64 = 1 << 20;
const OF_CREDENTIALS: [&str; 9] =
    ["passw", "passphrase", "token", "secret", "_auth", "_pat=", "_key", "apikey", "@"];
/// How long a copy is kept after a sandbox last started with it.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

/// What the sandbox has in `/etc` in place of the user's, by path.
type Own = BTreeMap<PathBuf, Entry>;

/// The directory of the copy. It is made again only after packages have been installed.
pub async fn public_copy(machine: &Machine, system: &System) -> Result<PathBuf> {
    let own = system.etc.clone();
    let name = format!("{:x}", Sha256::digest(format!("{} {own:?}", packages::stamp())));
    // It is not in the package cache, which may be emptied under a running sandbox.
    let lasting = data_dir::ETC.open(&machine.config, &machine.grants);
    let copy = lasting.unwrap_or_else(|_| machine.root.join("etc")).join(name);
    if File::open(&copy).and_then(|it| it.set_modified(SystemTime::now())).is_ok() {
        return Ok(copy);
    }
    let of_rpm = packages::ask_rpm(machine).await;
    let making = spawn_blocking(move || {
        let mut lists = packages::read_lists();
        lists.extend(of_rpm);
        store(&copy, &Packages::new(&lists), &own).map(|()| copy)
    });
    Ok(making.await??)
}

/// Makes the copy beside its place and renames it, so that no other shim sees half of one.
fn store(copy: &Path, packages: &Packages, own: &Own) -> io::Result<()> {
    let parent = copy.parent().unwrap_or(copy);
    fs::create_dir_all(parent)?;
    for other in parent.read_dir()?.flatten() {
        let age =
            other.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if age > Some(KEPT_FOR) && other.path().is_dir() {
            let _ = dir_tree::remove(&other.path());
        }
    }
    let draft = tempfile::tempdir_in(parent)?;
    fill(draft.path(), ETC.as_ref(), packages, own)?;
    fs::rename(draft.path(), copy).or_else(|error| if copy.exists() { Ok(()) } else { Err(error) })
}

fn fill(copy: &Path, etc: &Path, packages: &Packages, own: &Own) -> io::Result<()> {
    let name_of = |path: &Path| path.strip_prefix(etc).unwrap_or(path).to_owned();
    let place_of = |path: &Path| {
        let place = copy.join(name_of(path));
        make_directory(place.parent().unwrap_or(copy)).map(|()| place)
    };
    fs::set_permissions(copy, Permissions::from_mode(0o755))?;
    let mut shown: Vec<_> = PROGRAMS.map(PathBuf::from).into();
    for (path, entry) in own {
        let place = place_of(path)?;
        match entry {
            Entry::File(text) => write(&place, text.as_bytes(), 0o644),
            Entry::Link(target) => symlink(target, place),
            Entry::Directory => make_directory(&place),
        }?;
        shown.push(path.clone());
    }
    let (links, files): (Vec<_>, Vec<_>) =
        open_to_all(etc, &shown).into_iter().partition(|path| path.is_symlink());
    for file in files {
        if let Some(bytes) = public_contents(&file, &name_of(&file), packages) {
            write(&place_of(&file)?, &bytes, file.metadata()?.mode() & 0o755)?;
            shown.push(file);
        }
    }
    let is_shown =
        |real: PathBuf| shown.iter().any(|it| real.starts_with(it) || it.starts_with(&real));
    for link in links.into_iter().filter(|link| link.canonicalize().is_ok_and(is_shown)) {
        let place = place_of(&link)?;
        if !place.exists() {
            symlink(link.read_link()?, place)?;
        }
    }
    Ok(())
}

/// The links and the small files under `top` that any user may read, apart from those in `skipped`.
fn open_to_all(top: &Path, skipped: &[PathBuf]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut unread = vec![top.to_owned()];
    while let Some(directory) = unread.pop() {
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            match entry.metadata() {
                Ok(it) if it.mode() & 0o004 == 0 || skipped.contains(&path) => {}
                Ok(it) if it.is_dir() && it.mode() & 0o001 != 0 => unread.push(path),
                Ok(it) if it.is_symlink() || it.is_file() && it.len() <= LARGEST_FILE => {
                    found.push(path);
                }
                _ => {}
            }
        }
    }
    found
}

/// The contents of `file`, whose path below `/etc` is `name`, if the rule allows them to be shown.
fn public_contents(file: &Path, name: &Path, packages: &Packages) -> Option<Vec<u8>> {
    let bytes = packages.has(name).then(|| fs::read(file).ok())??;
    if packages.is_as_shipped(name, &bytes) {
        return Some(bytes);
    }
    // The comments are left out, since they often speak of passwords, and sometimes hold an old one.
    let lines = str::from_utf8(&bytes).ok()?.split_inclusive('\n');
    let settings: String = lines.filter(|line| !line.trim_start().starts_with('#')).collect();
    let folded = settings.to_lowercase();
    let mut assignments =
        folded.lines().filter(|line| line.trim().contains(['=', ':', '>', ' ', '\t']));
    let is_harmless =
        !assignments.any(|line| OF_CREDENTIALS.iter().any(|word| line.contains(word)));
    (is_harmless && packages.links_to(file)).then(|| settings.into())
}

fn write(file: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    fs::write(file, bytes).and_then(|()| fs::set_permissions(file, Permissions::from_mode(mode)))
}

/// Makes `directory` and its parents open to all, whatever the umask, since root's sandboxes run as another user.
fn make_directory(directory: &Path) -> io::Result<()> {
    if directory.exists() {
        return Ok(());
    }
    directory.parent().map(make_directory).transpose()?;
    fs::create_dir(directory)?;
    fs::set_permissions(directory, Permissions::from_mode(0o755))
}

#[test]
fn only_what_is_no_secret_is_copied() {
    let directories = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let [etc, copy, program] = directories.each_ref().map(|it| it.path().canonicalize().unwrap());
    fs::create_dir(etc.join("closed")).unwrap();
    let public = ["dpkg", "ucf", "rpm", "pacman", "part"];
    for name in
        public.into_iter().chain(["edited", "part-with-key", "private", "closed/inner", "unlisted"])
    {
        let text = match name {
            "edited" | "part" => "# the password was swordfish\nhost = inner.test\n",
            "part-with-key" => "proxy = http://me:swordfish@inner.test",
            _ => "shipped",
        };
        fs::write(etc.join(name), text).unwrap();
        symlink(name, etc.join(format!("to-{}", name.replace('/', "-")))).unwrap();
    }
    symlink("/usr/bin", etc.join("programs")).unwrap();
    fs::set_permissions(etc.join("private"), Permissions::from_mode(0o640)).unwrap();
    fs::set_permissions(etc.join("closed"), Permissions::from_mode(0o750)).unwrap();
    let (md5, sha) = (md5::Md5::digest("shipped"), Sha256::digest("shipped"));
    let mut lists = vec![format!(
        " /etc/dpkg {md5:x} obsolete\n{md5:x}  /etc/ucf\n/etc/rpm {sha:x}\netc/pacman\t{md5:x}\n/etc/unlisted new"
    )];
    let others = ["edited", "part", "part-with-key", "private", "closed/inner"];
    lists.extend(others.map(|name| format!("/etc/{name} {md5:x}")));
    for name in ["part", "part-with-key"] {
        symlink(etc.join(name), program.join(name)).unwrap();
        lists.push(program.join(name).display().to_string());
    }
    fill(&copy, &etc, &Packages::new(&lists), &BTreeMap::new()).unwrap();
    let copied: std::collections::BTreeSet<_> =
        copy.read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    let expected = public.iter().flat_map(|name| [name.into(), format!("to-{name}").into()]);
    assert_eq!(copied, expected.chain(["programs".into()]).collect());
    assert_eq!(fs::read_to_string(copy.join("part")).unwrap(), "host = inner.test\n");
}
