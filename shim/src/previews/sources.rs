//! What a preview's pages may load besides their own files, and what the model is told when they want more.

use std::cell::RefCell;
use std::collections::BTreeSet;

use reqwest::Url;
use sandbridge_protocol::{Notice, NoticeKind};
use serde_json::Value;

/// The path at which the browser reports what a policy has blocked. It is not passed to the sandbox.
pub const REPORT_PATH: &str = "/.sandbridge/blocked";
const MAX_BLOCKED: usize = 10;

/// What all the previews of one session share.
#[derive(Default)]
pub struct SessionSources {
    /// The name and port of each of its previews.
    pub previews: RefCell<BTreeSet<String>>,
    /// The hosts that its pages wanted, and that the model has yet to be told of.
    blocked: RefCell<BTreeSet<String>>,
    told: RefCell<BTreeSet<String>>,
}

impl SessionSources {
    /// The headers that hold a page to the session's previews, and to files from `allowed` hosts.
    /// It may not call those hosts, since the browser would add the user's cookies for them.
    pub fn policy(&self, allowed: &[String]) -> [(&'static str, String); 2] {
        let previews = self.previews.borrow();
        let under = |schemes: &[&str], hosts: &[&String]| -> Vec<String> {
            hosts
                .iter()
                .flat_map(|host| schemes.iter().map(move |it| format!("{it}://{host}")))
                .collect()
        };
        let own = under(&["http"], &previews.iter().collect::<Vec<_>>());
        let sockets = under(&["ws"], &previews.iter().collect::<Vec<_>>()).join(" ");
        let hosts = under(&["https", "http"], &allowed.iter().collect::<Vec<_>>());
        let patterns: Vec<_> =
            own.iter().chain(&hosts).map(|origin| format!("{origin:?}")).collect();
        let (own, hosts) = (own.join(" "), hosts.join(" "));
        let usual = format!("{own} {sockets} 'unsafe-inline' 'unsafe-eval' data: blob:");
        let files = ["script", "style", "font", "img", "media"]
            .map(|kind| format!("{kind}-src {usual} {hosts}"));
        let policy = format!(
            "default-src {usual}; {}; form-action {own}; base-uri 'self'; frame-ancestors {own}; report-uri {REPORT_PATH}; \
             sandbox allow-scripts allow-same-origin allow-forms allow-modals allow-downloads",
            files.join("; ")
        );
        let (allowlist, only_own) = sandbridge_service::reply::ONLY_OWN_CONNECTIONS;
        let connections = only_own.replacen(')', &format!(" {})", patterns.join(" ")), 1);
        [("content-security-policy", policy), (allowlist, connections)]
    }

    /// Whether `address`, from an `Origin` or a `Referer`, is one of the session's previews.
    pub fn is_preview(&self, address: &str) -> bool {
        let host = address.strip_prefix("http://").and_then(|rest| rest.split('/').next());
        host.is_some_and(|host| self.previews.borrow().contains(host))
    }

    /// Takes a browser's report. A page can forge one, so nothing but a host's name is kept.
    pub fn note(&self, report: &Value) -> Option<()> {
        let url = Url::parse(report["csp-report"]["blocked-uri"].as_str()?).ok()?;
        let host = format!(
            "{}{}",
            url.host_str()?,
            url.port().map(|it| format!(":{it}")).unwrap_or_default()
        );
        let is_plain = host.len() < 100
            && host.bytes().all(|it| it.is_ascii_alphanumeric() || b"-.:".contains(&it));
        let mut told = self.told.borrow_mut();
        if is_plain
            && told.len() < MAX_BLOCKED * 10
            && self.blocked.borrow().len() < MAX_BLOCKED
            && told.insert(host.clone())
        {
            self.blocked.borrow_mut().insert(host);
        }
        Some(())
    }

    pub fn take_notice(&self) -> Option<Notice> {
        let hosts = self.blocked.take().into_iter().collect::<Vec<_>>().join(", ");
        let message = format!(
            "The user's browser kept a previewed page from reaching {hosts}. A page can use this session's other \
             previews, by the `url` of each. It can load scripts, styles, fonts and media from an allowed host, as \
             after `sandbridge allow HOST`, but only its server can call one."
        );
        (!hosts.is_empty()).then(|| Notice::new(NoticeKind::Blocked, message))
    }
}
