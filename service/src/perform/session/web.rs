//! Makes the code's requests to allowed hosts, and passes on a browser's visits to its servers.

use std::io;
use std::rc::Rc;

use futures::{TryStreamExt, stream};
use http::header::CONTENT_LENGTH;
use http::{Request, Response};
use sandbridge_protocol::closed::Confinement;
use sandbridge_protocol::guest::{RESPONSE_HEAD, RequestHead, ResponseHead, Visit};
use sandbridge_protocol::{Failure, FailureKind, Notice, Outcome, Preview, SandboxId, Token};

use super::guest::Guest;
use super::transfer::in_time;
use super::{Busy, Session};
use crate::egress::{self, Permit};
use crate::store::UserStore;
use crate::{Body, Caller, notices, settings};

/// A wildcard allows names without end.
const MAX_COUNTED_HOSTS: usize = 50;

impl Session {
    /// Answers ask number `id`. The request may outlast the call that carried it.
    pub(super) async fn send_request(
        self: &Rc<Self>,
        guest: &Rc<Guest>,
        caller: &Rc<Caller>,
        id: u64,
        head: &RequestHead,
        has_body: bool,
    ) {
        let services = &self.services;
        let _room = guest.requests.acquire().await;
        if !guest.link.is_alive() {
            return;
        }
        let (head, body) = match egress::permit(head, has_body, &services.settings) {
            Ok(Permit { host, request, notices }) => {
                self.report(caller, notices);
                self.count_request(&host);
                let length = request
                    .headers()
                    .get(CONTENT_LENGTH)
                    .and_then(|it| it.to_str().ok()?.parse().ok());
                let body =
                    if has_body { body_of(Rc::clone(guest), id, length) } else { Body::empty() };
                let response =
                    services.internet.fetch(request.map(|()| body)).await.unwrap_or_else(|error| {
                        let (response, notice) = egress::failed(&host, &error);
                        self.report(caller, notice);
                        response
                    });
                self.without_keys(response, host, caller)
            }
            Err(notice) => self.refuse(caller, notice),
        };
        let answer = Request::post(format!("/answers/{id}")).header(RESPONSE_HEAD, head.encoded());
        // If it fails, the code sees that.
        let _ = guest.request_json::<()>(answer, body).await;
    }

    fn without_keys(
        self: &Rc<Self>,
        response: Response<Body>,
        host: String,
        caller: &Rc<Caller>,
    ) -> (ResponseHead, Body) {
        let Some(redactor) = &self.services.redactor else {
            return (ResponseHead::of(&response), response.into_body());
        };
        let unreadable = notices::response_unreadable(&host);
        let session = Rc::clone(self);
        let listener = Rc::clone(caller);
        let on_found = move || session.report(&listener, [notices::key_masked(&host)]);
        egress::redacted(redactor, response, on_found)
            .unwrap_or_else(|| self.refuse(caller, unreadable))
    }

    fn refuse(&self, caller: &Caller, notice: Notice) -> (ResponseHead, Body) {
        let response = egress::refusal(&notice);
        self.report(caller, [notice]);
        (ResponseHead::of(&response), response.into_body())
    }

    /// In the result of `caller`'s call or, if that has been given, of the next.
    pub(super) fn report(&self, caller: &Caller, notices: impl IntoIterator<Item = Notice>) {
        notices.into_iter().for_each(|notice| caller.notice(notice));
        if caller.has_finished() {
            self.tell_all(caller.take_notices());
        }
    }

    fn count_request(&self, host: &str) {
        let mut counts = self.requests.borrow_mut();
        let has_room =
            counts.contains_key(host) || counts.len() < MAX_COUNTED_HOSTS && host.len() < 256;
        *counts.entry(if has_room { host } else { "others" }.to_owned()).or_default() += 1;
    }

    pub(super) async fn preview(
        &self,
        preview: Preview,
        sandbox: &SandboxId,
        user_store: &UserStore,
        caller: &Caller,
    ) -> Result<Outcome, Failure> {
        if Confinement::of(self.sandbox.backend()) == Confinement::Seatbelt
            && !self.services.settings.allow_network
        {
            return Err(Failure::refused(format!(
                "Seatbelt gives a sandbox no loopback of its own, so code there can listen on a port only with {}. \
                 Docker and Podman need no such thing",
                settings::name("allow_network")
            )));
        }
        let no_server = || {
            Failure::refused(
                "nothing is running in this session. Start the server first, with `wait`",
            )
        };
        let guest = self.existing_guest(caller).await?.ok_or_else(no_server)?;
        let id = preview.id.unwrap_or_else(Token::random);
        let opening =
            guest.request(Request::put(format!("/previews/{id}")), Body::json(&preview.port));
        self.transfer(&guest, caller, opening).await?;
        let mut outcome = Outcome::succeeded();
        if preview.id.is_none() {
            outcome.url = Some(user_store.open_preview(id, sandbox).await?);
        }
        Ok(outcome)
    }

    /// The guest's answer, of which only [`RESPONSE_HEAD`] and the body are passed on.
    pub(crate) async fn visit(self: &Rc<Self>, visit: &Visit) -> Result<Response<Body>, Failure> {
        let guest = self.main_guest().filter(|guest| guest.link.is_alive());
        let guest = guest.ok_or_else(preview_ended)?;
        // It counts as use, but a page that never stops loading must not keep its session busy.
        drop(Busy::new(self));
        let asking = guest.request(Request::post("/visits"), Body::json(visit));
        let answer = in_time(&self.services, async { Ok(asking.await?) }).await;
        let answer = answer
            .map_err(|it| if it.kind == FailureKind::NotFound { preview_ended() } else { it })?;
        let (mut head, body) = answer.into_parts();
        let mut passed = Response::new(body);
        if let Some(head) = head.headers.remove(RESPONSE_HEAD) {
            passed.headers_mut().insert(RESPONSE_HEAD, head);
        }
        Ok(passed)
    }
}

pub fn preview_ended() -> Failure {
    Failure::not_found(
        "This preview has ended with its session, or has expired. Ask for a new one.",
    )
}

fn body_of(guest: Rc<Guest>, id: u64, length: Option<u64>) -> Body {
    let fetching = async move {
        let response = guest.request(Request::get(format!("/bodies/{id}")), Body::empty()).await;
        response.map(Response::into_body).map_err(|fault| io::Error::other(Failure::from(fault)))
    };
    length.into_iter().fold(Body::streamed(stream::once(fetching).try_flatten()), Body::exactly)
}
