//! Tests that any sequence of changes, saved at any moments, is restored exactly.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::format::BLOCK;
use super::*;

#[derive(Clone, Debug)]
enum Step {
    Write(PathBuf, u64, Vec<u8>),
    Resize(PathBuf, u64),
    Directory(PathBuf),
    Symlink(PathBuf, PathBuf),
    HardLink(PathBuf, PathBuf),
    Rename(PathBuf, PathBuf),
    Remove(PathBuf),
    SetGid(PathBuf),
    Save,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let path = || "[abc](/[ab])?".prop_map(PathBuf::from);
    let offset = || 0..3 * BLOCK;
    let bytes = (0..2_u8, 0..150_000_usize).prop_map(|(byte, count)| vec![byte; count]);
    let step = prop_oneof![
        4 => (path(), offset(), bytes).prop_map(|(path, at, bytes)| Step::Write(path, at, bytes)),
        1 => (path(), offset()).prop_map(|(path, size)| Step::Resize(path, size)),
        2 => path().prop_map(Step::Directory),
        1 => (path(), path()).prop_map(|(from, to)| Step::Symlink(from, to)),
        2 => (path(), path()).prop_map(|(from, to)| Step::HardLink(from, to)),
        2 => (path(), path()).prop_map(|(from, to)| Step::Rename(from, to)),
        2 => path().prop_map(Step::Remove),
        1 => path().prop_map(Step::SetGid),
        4 => Just(Step::Save),
    ];
    prop::collection::vec(step, 0..40)
}

fn perform(step: &Step, root: &Path) -> io::Result<()> {
    let open =
        |path| File::options().write(true).create(true).truncate(false).open(root.join(path));
    match step {
        Step::Write(path, at, bytes) => open(path)?.write_all_at(bytes, *at),
        Step::Resize(path, size) => open(path)?.set_len(*size),
        Step::Directory(path) => fs::create_dir(root.join(path)),
        Step::Symlink(target, path) => symlink(target, root.join(path)),
        Step::HardLink(from, _) if root.join(from).is_symlink() => Ok(()),
        Step::HardLink(from, to) => fs::hard_link(root.join(from), root.join(to)),
        Step::Rename(from, to) => fs::rename(root.join(from), root.join(to)),
        Step::Remove(path) => dir_tree::remove(&root.join(path)),
        Step::SetGid(path) => {
            fs::set_permissions(root.join(path), PermissionsExt::from_mode(0o2750))
        }
        Step::Save => Ok(()),
    }
}

fn describe(root: &Path) -> BTreeMap<PathBuf, String> {
    let entries = crate::files::walk(&roots(root)[0].open().unwrap(), |_, _| true).unwrap();
    let describe = |(name, _): (PathBuf, _)| {
        let path = root.join(&name);
        let found = root.join(&name).symlink_metadata().unwrap();
        let content = found.is_file().then(|| fs::read(&path).unwrap());
        let content = content.map(|bytes| (found.nlink(), twox_hash::XxHash3_128::oneshot(&bytes)));
        let facts = (found.mode(), found.modified().unwrap(), path.read_link().ok(), content);
        (name, format!("{facts:?}"))
    };
    entries.into_iter().map(describe).collect()
}

fn roots(path: &Path) -> Vec<Root> {
    vec![Root { path: path.to_owned(), left_out: vec![] }]
}

fn save(root: &Path, parent: Option<Index>) -> (File, Captured) {
    let mut file = tempfile::tempfile().unwrap();
    let latest = parent.clone().unwrap_or_default();
    let roots = roots(root);
    let origin = PathBuf::new();
    let processes = Vec::new();
    let captured =
        Capture { roots, origin, parent, latest, limit: 10 << 20, processes }.write(&file);
    file.rewind().unwrap();
    (file, captured.unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, ..Default::default() })]

    #[test]
    fn a_chain_restores_what_was_there_at_its_last_save(steps in steps()) {
        let original = tempfile::tempdir().unwrap();
        let copy = tempfile::tempdir().unwrap();
        let mut restoration = Restoration::default();
        let mut parent = None;
        for step in steps.iter().chain([&Step::Save]) {
            // Errors are ignored, since many random steps are impossible when their turn comes.
            let _ = perform(step, original.path());
            if let Step::Save = step {
                let (file, captured) = save(original.path(), parent);
                restoration.apply(&roots(copy.path()), file).unwrap();
                parent = Some(captured.index);
            }
        }
        restoration.finish(&roots(copy.path()), Path::new("")).unwrap();
        prop_assert_eq!(describe(copy.path()), describe(original.path()));
        prop_assert_eq!(save(copy.path(), Some(restoration.trees.into())).1.changes, 0);
    }

    #[test]
    fn a_snapshot_that_is_cut_or_altered_is_refused_or_whole(at: prop::sample::Index, is_cut: bool) {
        let original = tempfile::tempdir().unwrap();
        let copy = tempfile::tempdir().unwrap();
        fs::write(original.path().join("file"), "some text").unwrap();
        let mut bytes = Vec::new();
        let mut file = tempfile::tempfile().unwrap();
        io::copy(&mut save(original.path(), None).0, &mut bytes).unwrap();
        let at = at.index(bytes.len());
        if is_cut { bytes.truncate(at) } else { bytes[at] ^= 1 }
        file.write_all(&bytes).and_then(|()| file.rewind()).unwrap();
        match Restoration::default().apply(&roots(copy.path()), file) {
            Ok(_) => prop_assert_eq!(fs::read(copy.path().join("file")).unwrap(), b"some text"),
            Err(error) => prop_assert!(is_damage(&error), "{error}"),
        }
    }
}

#[test]
fn a_change_to_a_large_file_costs_one_block() {
    let root = tempfile::tempdir().unwrap();
    let hashes = (0..100_000_u32).map(|it| twox_hash::XxHash3_128::oneshot(&it.to_le_bytes()));
    let mut file = File::create(root.path().join("large")).unwrap();
    file.write_all(&hashes.flat_map(u128::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let (first, captured) = save(root.path(), None);
    file.write_all_at(b"x", 1_000_000).unwrap();
    let sizes =
        [first, save(root.path(), Some(captured.index)).0].map(|it| it.metadata().unwrap().len());
    assert!(sizes[0] > 20 * BLOCK && sizes[1] < 2 * BLOCK, "{sizes:?}");
}

#[test]
fn a_chain_that_was_stored_in_format_2_opens_whole() {
    let copy = tempfile::tempdir().unwrap();
    let mut restoration = Restoration::default();
    for name in ["whole", "change"] {
        let stored = format!("{}/tests/format-2/{name}", env!("CARGO_MANIFEST_DIR"));
        restoration.apply(&roots(copy.path()), File::open(stored).unwrap()).unwrap();
    }
    restoration.finish(&roots(copy.path()), Path::new("")).unwrap();
    let at = |name| copy.path().join(name);
    assert!(describe(copy.path()).keys().eq(["d", "d/file", "link", "twin"].map(Path::new)));
    assert_eq!(fs::read_to_string(at("link")).unwrap(), "new text");
    assert_eq!(at("twin").metadata().unwrap().nlink(), 2);
    assert_eq!(at("d").metadata().unwrap().mode() & 0o7777, 0o2750);
}
