//! Answers the code's requests. Each goes to the package mirror or to an allowed host, or is refused.

use std::io;
use std::rc::Rc;

use futures::{TryStreamExt, stream};
use http::Response;
use http::header::CONTENT_LENGTH;
use sandbridge_protocol::guest::{Endpoint, Outbound, ResponseHead};
use sandbridge_protocol::{Failure, Notice};
use url::Url;

use super::Asks;
use crate::egress::{self, Permit, Policy};
use crate::mirror::installers_registries;
use crate::session::guest::Guest;
use crate::{Body, Caller, notices};

impl Asks {
    /// Answers the ask `id` by sending its request, which may outlast the call that carried the ask.
    pub(super) async fn answer_request(
        &self,
        guest: &Rc<Guest>,
        caller: &Rc<Caller>,
        id: u64,
        request: &Outbound,
    ) {
        let _room = guest.requests.acquire().await;
        if !guest.link.is_alive() {
            return;
        }
        let policy = Policy::of(&self.services.settings, &*self.backend);
        let url = Url::parse(&request.head.target).ok();
        let place = url.as_ref().and_then(|url| url.host_str().zip(url.port_or_known_default()));
        let is_allowed = place.is_some_and(|(host, port)| policy.rule_for(host, port).is_some());
        let keys = &self.services.settings.secret;
        let has_key = place
            .is_some_and(|(host, port)| keys.iter().any(|it| it.host.pattern.covers(host, port)));
        // Even at an allowed host an installer goes through the mirror, for its credentials, unless it has a key there.
        let is_for_mirror =
            !is_allowed || !has_key && installers_registries(&request.head).is_some();
        if request.may_download && is_for_mirror {
            let _room = guest.downloads.acquire().await;
            let answer = self
                .services
                .mirror
                .respond_by_name(&request.head, is_allowed, self.asker(caller))
                .await;
            self.pending.take_late_notices(caller);
            if let Some((head, body)) = answer {
                return guest.answer_with_response(id, &head, body).await;
            }
        }
        let is_open = place
            .is_some_and(|(host, port)| guest.open_hosts.iter().any(|it| it.covers(host, port)));
        let (head, body) = match egress::permit(request, &policy, is_open) {
            Ok(Permit { host, request: sent, reach, notices }) => {
                self.pending.report(caller, notices);
                self.pending.count_request(&host);
                url.inspect(|url| self.backend.note_request(&request.head.method, url));
                let length = sent
                    .headers()
                    .get(CONTENT_LENGTH)
                    .and_then(|it| it.to_str().ok()?.parse().ok());
                let body = if request.head.upgrades {
                    // A WebSocket's messages are asked for now, since the guest gives a body only until it is answered.
                    let messages = guest.request(Endpoint::AskBody(id), Body::empty()).await;
                    messages.map_or_else(|_| Body::empty(), Response::into_body)
                } else if request.has_body {
                    body_of(Rc::clone(guest), id, length)
                } else {
                    Body::empty()
                };
                let response = self.services.web.send(sent.map(|()| body), reach).await;
                let response = response.unwrap_or_else(|error| {
                    let (response, notice) = egress::failed(&host, &error);
                    self.pending.report(caller, notice);
                    response
                });
                self.without_keys(response, host, caller)
            }
            Err(notice) => self.refuse(caller, notice),
        };
        guest.answer_with_response(id, &head, body).await;
    }

    fn without_keys(
        &self,
        response: Response<Body>,
        host: String,
        caller: &Rc<Caller>,
    ) -> (ResponseHead, Body) {
        let Some(redactor) = &self.services.redactor else {
            return (ResponseHead::of(&response), response.into_body());
        };
        let unreadable = notices::response_unreadable(&host);
        let pending = Rc::clone(&self.pending);
        let listener = Rc::clone(caller);
        let on_found = move || pending.report(&listener, [notices::key_masked(&host)]);
        egress::redacted(redactor, response, on_found)
            .unwrap_or_else(|| self.refuse(caller, unreadable))
    }

    fn refuse(&self, caller: &Caller, notice: Notice) -> (ResponseHead, Body) {
        let response = egress::refusal(&notice);
        self.pending.report(caller, [notice]);
        (ResponseHead::of(&response), response.into_body())
    }
}

/// The body of the request in the ask `id`. It is not fetched from the guest until it is first read.
fn body_of(guest: Rc<Guest>, id: u64, length: Option<u64>) -> Body {
    let fetching = async move {
        let response = guest.request(Endpoint::AskBody(id), Body::empty()).await;
        response.map(Response::into_body).map_err(|fault| io::Error::other(Failure::from(fault)))
    };
    let body = Body::streamed(stream::once(fetching).try_flatten());
    match length {
        Some(length) => body.exactly(length),
        None => body,
    }
}
