//! Limits how much data a sandbox can send out in the package names that it asks for.
//!
//! A name reaches its registry, and a Go proxy passes it on to whichever host it begins with.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::Duration;

use sandbridge_protocol::millis;

/// Hosts of Go modules that do not show strangers which paths were requested from them. The last three are reserved for
/// examples, and belong to nobody.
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

/// Limits how many names that no registry has a session may ask for. The allowance refills over time.
#[derive(Default)]
pub struct NameBudget {
    /// The time at which the budget will be full again.
    restored_at: Cell<u64>,
    /// The names that have been missed already. Asking for one again sends no new data, and so is free.
    missed: RefCell<HashSet<String>>,
    /// The Go modules that have been found.
    modules: RefCell<HashSet<String>>,
}

impl NameBudget {
    pub const SIZE: u64 = 50;
    /// How many bytes count as one name. A longer name counts as several.
    const NAME_LENGTH: usize = 64;
    /// How long the budget takes to regain one name.
    const REFILL: Duration = Duration::from_mins(1);
    /// How many misses are refunded for each Go module found, since Go asks for every prefix of an import's path.
    const REFUND: u64 = 3;
    const MAX_REFUNDED_MODULES: usize = 100;

    pub fn allows(&self, path: &str, now: u64) -> bool {
        let spent = self.restored_at.get().saturating_sub(now).div_ceil(millis(Self::REFILL));
        spent < Self::SIZE || self.missed.borrow().contains(path)
    }

    pub fn record_miss(&self, path: &str, now: u64) {
        if self.missed.borrow_mut().insert(path.to_owned()) {
            let cost = path.len().div_ceil(Self::NAME_LENGTH) as u64 * millis(Self::REFILL);
            self.restored_at.update(|time| time.max(now) + cost);
        }
    }

    /// Gives the refund for a Go module the first time that it is found. `path` is any path that a Go proxy has served.
    pub fn record_module(&self, path: &str) {
        let module = path.split('@').next().unwrap_or_default().replace('!', "").to_lowercase();
        let mut modules = self.modules.borrow_mut();
        if modules.len() < Self::MAX_REFUNDED_MODULES && modules.insert(module) {
            self.restored_at
                .update(|time| time.saturating_sub(Self::REFUND * millis(Self::REFILL)));
        }
    }
}

#[test]
fn misses_spend_the_budget_and_time_and_some_modules_restore_it() {
    let budget = NameBudget::default();
    let now = 1 << 40;
    let spend = |prefix: &str, now| {
        let names = (0..).map(|number| format!("{prefix}{number}"));
        names
            .take_while(|name| budget.allows(name, now))
            .inspect(|name| budget.record_miss(name, now))
            .count()
    };
    assert_eq!(spend("a", now), 50);
    assert!(budget.allows("a0", now));
    for path in ["example.com/real/@v/list", "example.com/!real/@latest"] {
        budget.record_module(path);
    }
    assert_eq!(spend("b", now), 3);
    assert_eq!(spend("c", now + 120_000), 2);
    assert_eq!(spend(&"d".repeat(300), now + 720_000), 2);
    let refunded = (0..1000).map(|number| {
        budget.record_module(&format!("example.com/{number}/@latest"));
        spend(&format!("e{number}-"), now + 720_000)
    });
    assert_eq!(refunded.sum::<usize>(), 297);
}
