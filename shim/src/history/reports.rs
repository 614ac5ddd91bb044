//! Gathers what this process's sandboxes have written and requested, until a call's entry takes it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::rc::{Rc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use http::{Request, Response};
use sandbridge_protocol::guest::{Endpoint, SETUP_PATH, Writes};
use sandbridge_service::Body;
use sandbridge_service::backend::Link;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::record;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER: u64 = 64 << 20;
const MAX_REQUESTS: usize = 200;
const MAX_REQUEST_TEXT: usize = 500;

/// What each session has written, by its name.
pub type BySession = BTreeMap<String, Writes>;
/// The name of a sandbox's session. A spare has none until it is given its first call.
pub type SessionName = Rc<OnceCell<String>>;

#[derive(Default)]
pub struct Reports {
    /// The guests that have been given work, and have yet to make their last report.
    guests: RefCell<Vec<Weak<Reporting>>>,
    writes: RefCell<BySession>,
    requests: RefCell<Vec<record::Request>>,
}

impl Reports {
    /// Wraps the link of a guest that can write in the user's directories.
    pub fn follow(self: &Rc<Self>, link: Rc<dyn Link>, session: SessionName) -> Rc<dyn Link> {
        Rc::new_cyclic(|this| Reporting {
            this: Weak::clone(this).into(),
            link,
            session,
            reports: Rc::clone(self),
            has_ended: false.into(),
        })
    }

    /// Takes what has been written since the last time.
    pub async fn take_writes(&self) -> BySession {
        self.ask_all(false).await;
        self.writes.take()
    }

    /// Has every guest end its processes, and make its last report.
    pub async fn close(&self) {
        self.ask_all(true).await;
    }

    pub fn note_request(&self, method: &str, host: &str, path: &str) {
        let [method, host, path] = [method, host, path]
            .map(|it| it[..it.floor_char_boundary(MAX_REQUEST_TEXT)].to_owned());
        let request = record::Request { method, host, path };
        let mut requests = self.requests.borrow_mut();
        if requests.len() < MAX_REQUESTS && !requests.contains(&request) {
            requests.push(request);
        }
    }

    pub fn take_requests(&self) -> Vec<record::Request> {
        self.requests.take()
    }

    async fn ask_all(&self, is_last: bool) {
        let guests: Vec<_> = self.guests.borrow().iter().filter_map(Weak::upgrade).collect();
        join_all(guests.iter().map(|guest| guest.report(is_last))).await;
    }
}

/// A link whose guest is asked what it has written, the last time just before it is destroyed.
struct Reporting {
    /// A pointer to this link. It is handed to `reports` with the guest's first work, so that a spare is never asked.
    this: Cell<Weak<Self>>,
    link: Rc<dyn Link>,
    session: SessionName,
    reports: Rc<Reports>,
    /// Whether it has made its last report. It is locked during each, so that none is still on its way when wanted.
    has_ended: Mutex<bool>,
}

impl Reporting {
    async fn report(&self, is_last: bool) {
        let mut has_ended = self.has_ended.lock().await;
        let is_this = |guest: &Weak<Self>| std::ptr::eq(guest.as_ptr(), self);
        if *has_ended || !self.reports.guests.borrow().iter().any(is_this) {
            return;
        }
        let asking = async {
            let request =
                Request::post(Endpoint::TakeWrites.path()).body(Body::json(&is_last)).ok()?;
            let response =
                self.link.fetch(request).await.ok().filter(|it| it.status().is_success())?;
            response.into_body().read_json::<Writes>(MAX_ANSWER).await.ok()
        };
        let answer = timeout(ANSWER_TIMEOUT, asking).await.ok().flatten();
        let answer = answer.filter(|it| it.paths.len() + it.trees.len() <= Writes::MAX_PATHS);
        *has_ended = is_last || !self.link.is_alive();
        self.reports.guests.borrow_mut().retain(|guest| !*has_ended || !is_this(guest));
        let mut writes =
            answer.unwrap_or(Writes { has_others: true, is_busy: true, ..Writes::default() });
        writes.is_busy &= !*has_ended;
        self.add(writes);
    }

    fn add(&self, writes: Writes) {
        self.reports
            .writes
            .borrow_mut()
            .entry(self.session.get().cloned().unwrap_or_default())
            .or_default()
            .add(writes);
    }
}

impl Drop for Reporting {
    fn drop(&mut self) {
        let is_this = |guest: &mut Weak<Self>| std::ptr::eq(guest.as_ptr(), self);
        if self.reports.guests.borrow_mut().extract_if(.., is_this).count() > 0 {
            self.add(Writes { has_others: true, ..Writes::default() });
        }
    }
}

#[async_trait(?Send)]
impl Link for Reporting {
    async fn fetch(&self, request: Request<Body>) -> io::Result<Response<Body>> {
        if request.uri().path() != SETUP_PATH {
            self.reports
                .guests
                .borrow_mut()
                .extend(Some(self.this.take()).filter(|it| it.strong_count() > 0));
        }
        self.link.fetch(request).await
    }

    fn is_alive(&self) -> bool {
        self.link.is_alive()
    }

    async fn destroy(&self) -> String {
        self.report(true).await;
        self.link.destroy().await
    }
}
