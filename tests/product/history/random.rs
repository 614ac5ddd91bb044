//! Random changes, by the agent and the user in turn.

use fastrand::Rng;
use sandbridge_tests::{Machine, NATIVE};

use super::{Tree, agent, last_id, project, tree, tree_at};

/// A few commands. Many fail, as they would have to know the tree not to.
fn commands(random: &mut Rng) -> String {
    let names = ["a", "b", "notes", "src", "'c d'", "$'\\xff\\n'"];
    let command = |random: &mut Rng| {
        let [one, other] = [(); 2].map(|()| {
            (0..random.usize(1..=2))
                .map(|_| names[random.usize(..names.len())])
                .collect::<Vec<_>>()
                .join("/")
        });
        let number = random.u32(..1000);
        match random.usize(..12) {
            0 | 1 => format!("[ -L {one} ] || seq {number} 37 1500 > {one}"),
            2 => format!("[ -L {one} ] || printf 'more\\r{number}' >> {one}"),
            3 => format!("[ -L {one} ] || printf '\\0\\xfe{number}' > {one}"),
            4 | 5 => format!("mkdir -p {one}"),
            6 => format!("rm -rf {one}"),
            7 => format!("mv -T {one} {other}"),
            8 => format!("ln -sfT nowhere{number} {one}"),
            9 => format!(
                "[ -L {one} ] || chmod {} {one}",
                ["755", "700", "555", "750"][random.usize(..4)]
            ),
            10 => format!("rm -rf {one}; touch {one}"),
            _ => format!("sed -i '2d; 20s/$/!/' {one}"),
        }
    };
    let all: Vec<_> = (0..random.usize(1..8)).map(|_| command(random)).collect();
    format!("set +e; exec 2> /dev/null; {}; true", all.join("; "))
}

/// What a patch can say of `tree`.
fn as_in_git(tree: &Tree) -> Vec<String> {
    let files = tree.iter().filter(|(_, state)| !state.starts_with("40"));
    files
        .map(|(path, state)| {
            format!("{} {} {}", path.display(), state.as_bytes()[3] % 2, &state[6..])
        })
        .collect()
}

fn check_patch(machine: &Machine, id: &str) {
    let patch = machine.command(&["diff", id]).output().unwrap().stdout;
    machine.write("patch", patch);
    machine
        .outside("cd ../copy; chmod -R u+w .; find . -mindepth 1 -type d -empty -delete; git apply --allow-empty --whitespace=nowarn ../patch")
        .ok();
    assert_eq!(as_in_git(&tree_at(&machine.path("copy"))), as_in_git(&tree(machine)));
}

fn play(backend: &str, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let machine = project(backend);
    let first = tree(&machine);
    let session = agent(&machine);
    machine.directory("copy");
    for _ in 0..25 {
        let before = tree(&machine);
        machine
            .outside("chmod -R u+w ../copy; find ../copy -mindepth 1 -delete; cp -a . ../copy")
            .ok();
        let by_agent = commands(&mut random);
        let reply = session.sh(&by_agent);
        let (id, after) = (last_id(&machine), tree(&machine));
        assert_eq!(reply["changes"].is_null(), before == after, "{by_agent}\n{reply}");
        check_patch(&machine, &id);

        let by_user = if random.bool() { commands(&mut random) } else { String::new() };
        machine.outside(&by_user).ok();
        let edited = tree(&machine);
        machine.sandbridge(&["undo", &id]).ok();
        let undone = tree(&machine);
        let paths = || before.keys().chain(after.keys()).chain(edited.keys()).chain(undone.keys());
        let users: Vec<_> = paths().filter(|path| after.get(*path) != edited.get(*path)).collect();
        for path in paths() {
            let story =
                format!("{}, seed {seed}\nagent: {by_agent}\nuser: {by_user}", path.display());
            if users.contains(&path) {
                assert_eq!(undone.get(path), edited.get(path), "{story}");
            } else if users.iter().all(|users| !users.starts_with(path) && !path.starts_with(users))
            {
                assert_eq!(undone.get(path), before.get(path), "{story}");
            }
        }
        if random.usize(..3) > 0 {
            machine.sandbridge(&["undo", &last_id(&machine)]).ok();
            assert_eq!(tree(&machine), edited, "seed {seed}\nagent: {by_agent}\nuser: {by_user}");
        }
    }
    machine.sandbridge(&["undo", "1", "--all"]).ok();
    assert_eq!(tree(&machine), first, "seed {seed}");
}

#[test]
fn they_are_undone_to_the_exact_tree() {
    let seeds = std::env::var("SANDBRIDGE_TEST_SEEDS").map_or(2, |count| count.parse().unwrap());
    for seed in 0..seeds {
        play(NATIVE.name(), 2 * seed);
        play("host", 2 * seed + 1);
    }
}
