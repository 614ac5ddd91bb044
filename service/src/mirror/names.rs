//! Limits what a sandbox can say through the names that it asks for.
//!
//! A name reaches its registry, and a Go proxy passes it on to whichever host it begins with.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::Duration;

use sandbridge_protocol::millis;

/// Hosts of Go modules that do not show strangers the paths that were asked of them. The last three are
/// reserved for examples, and are nobody's.
#[rustfmt::skip]
const MODULE_HOSTS: &[&str] = &[
    "github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "git.sr.ht", "gitea.com", "code.gitea.io",
    "golang.org", "google.golang.org", "go.dev", "gopkg.in", "rsc.io", "cloud.google.com", "firebase.google.com",
    "k8s.io", "sigs.k8s.io", "helm.sh", "istio.io", "knative.dev", "oras.land", "cel.dev", "go.etcd.io",
    "go.uber.org", "go.opentelemetry.io", "go.opencensus.io", "contrib.go.opencensus.io", "go.mongodb.org",
    "go.temporal.io", "go.starlark.net", "go.yaml.in", "go.einride.tech", "go.elastic.co", "go.mau.fi", "go4.org",
    "gocloud.dev", "gonum.org", "gorm.io", "gotest.tools", "gvisor.dev", "honnef.co", "modernc.org", "mvdan.cc",
    "ariga.io", "buf.build", "charm.land", "connectrpc.com", "cuelang.org", "dario.cat", "entgo.io", "filippo.io",
    "fyne.io", "gioui.org", "gomodules.xyz", "lukechampine.com", "mellium.im", "nhooyr.io", "pgregory.net",
    "storj.io", "tailscale.com", "xorm.io", "dmitri.shuralyov.com",
    "example.com", "example.org", "example.test",
];

pub fn is_well_known_module_host(host: &str) -> bool {
    MODULE_HOSTS.contains(&host)
}

/// How many names that no registry has a session may still ask for.
#[derive(Default)]
pub struct NameBudget {
    /// When all that has been spent will have come back.
    restored_at: Cell<u64>,
    /// Those that have been asked for already, and so say nothing new.
    known: RefCell<HashSet<String>>,
}

impl NameBudget {
    pub const SIZE: u64 = 50;
    /// How long one name takes to come back.
    const REFILL: Duration = Duration::from_mins(1);
    /// Go asks for each prefix of an import's path, so a few misses come with every module that it finds.
    const REFUND: u64 = 3;
    const MAX_KNOWN: usize = 20_000;

    pub fn allows(&self, path: &str, now: u64) -> bool {
        let spent = self.restored_at.get().saturating_sub(now).div_ceil(millis(Self::REFILL));
        spent < Self::SIZE || self.known.borrow().contains(path)
    }

    pub fn record(&self, path: &str, was_found: bool, now: u64) {
        let mut known = self.known.borrow_mut();
        if known.contains(path) {
            return;
        }
        if known.len() < Self::MAX_KNOWN {
            known.insert(path.to_owned());
        } else if was_found {
            return;
        }
        let (restored_at, one) = (self.restored_at.get().max(now), millis(Self::REFILL));
        self.restored_at.set(if was_found {
            restored_at.saturating_sub(Self::REFUND * one)
        } else {
            restored_at + one
        });
    }
}

#[test]
fn misses_spend_the_budget_and_time_and_finds_restore_it() {
    let (budget, now) = (NameBudget::default(), 1 << 40);
    let spend = |prefix: &str, now| {
        let names = (0..).map(|number| format!("{prefix}{number}"));
        names
            .take_while(|name| budget.allows(name, now))
            .inspect(|name| budget.record(name, false, now))
            .count()
    };
    assert_eq!(spend("a", now), 50);
    assert!(budget.allows("a0", now));
    for _ in 0..2 {
        budget.record("real", true, now);
    }
    assert_eq!(spend("b", now), 3);
    assert_eq!(spend("c", now + 120_000), 2);
}
