//! Which kind of container engine this is, and which limits it can set.
//! An engine refuses to start a container with a limit that it cannot set.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub struct Dialect {
    pub is_podman: bool,
    pub is_rootless: bool,
    pub limits_memory: bool,
    pub limits_processes: bool,
    /// How many cores the engine's machine has, or `None` if the engine cannot limit their use.
    pub cores: Option<u32>,
}

impl Dialect {
    /// The template for `info --format`.
    /// With either engine it prints the number of cores and then words, among them the names of the cgroup controllers.
    pub fn question(is_podman: bool) -> &'static str {
        if is_podman {
            "{{.Host.CPUs}} {{.Host.CgroupControllers}} {{if .Host.Security.Rootless}}rootless{{end}}"
        } else {
            "{{.NCPU}} {{if .MemoryLimit}}memory{{end}} {{if .PidsLimit}}pids{{end}} \
             {{if .CPUCfsQuota}}cpu{{end}} {{.SecurityOptions}}"
        }
    }

    pub fn parse(is_podman: bool, answer: &str) -> Self {
        let words: Vec<_> = answer.split(|character: char| !character.is_alphanumeric()).collect();
        Self {
            is_podman,
            is_rootless: words.contains(&"rootless"),
            limits_memory: words.contains(&"memory"),
            limits_processes: words.contains(&"pids"),
            cores: words[0].parse().ok().filter(|_| words.contains(&"cpu")),
        }
    }
}

#[test]
fn an_engine_limits_only_what_it_has_a_controller_for() {
    for (answer, expected) in [
        ("8 [cpuset cpu io memory pids] ", (false, true, true, Some(8))),
        ("8 [cpuset memory pids] rootless", (true, true, true, None)),
        ("2    [name=seccomp,profile=builtin name=rootless]", (true, false, false, None)),
        ("", (false, false, false, None)),
    ] {
        let Dialect { is_rootless, limits_memory, limits_processes, cores, .. } =
            Dialect::parse(true, answer);
        assert_eq!((is_rootless, limits_memory, limits_processes, cores), expected, "{answer}");
    }
}
