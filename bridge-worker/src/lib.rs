//! Sandbridge on Cloudflare Workers. This crate is internal.
//!
//! The fetch handler serves the service's routes. It gives each call to its sandbox's Durable Object
//! ([`sandbox_object`]), which drives one [`container`]. One more object ([`fleet_object`]) knows of all sandboxes.
//!
//! Each part uses only those below it:
//!
//! | Part | Job |
//! |---|---|
//! | [`sandboxes`] | How the routes reach every user's sandboxes |
//! | [`sandbox_object`], [`fleet_object`] | The Durable Objects: a `Sandbox` for each sandbox, and one `Fleet` |
//! | [`lifecycle`] | The storage, alarm and lease that a sandbox's lifecycle needs |
//! | [`container`] | Starting a container, and reaching its guest |
//! | [`record`], [`roster`] | What a `Sandbox` object stores; the table of personal tokens in `Fleet` |
//! | [`platform`], [`blobs`] | The clock, settings and `fetch`; stored files in R2 |
//! | [`sandbox_request`], [`fleet_request`], [`objects`] | The requests that each object takes; sending them |
//! | [`js`], [`timer`] | Converting to and from JavaScript's types; sleeping |

mod blobs;
mod container;
mod fleet_object;
mod fleet_request;
mod js;
mod lifecycle;
mod objects;
mod platform;
mod record;
mod roster;
mod sandbox_object;
mod sandbox_request;
mod sandboxes;
mod timer;
mod websocket;

use std::rc::Rc;

use futures::{FutureExt, StreamExt};
use sandbridge_protocol::Failure;
use sandbridge_service::routes::{Bridge, Secrets};
use sandbridge_service::team::RosterCache;
use sandbridge_service::{Body, reply};
use worker::{Context, Env, Result, event, web_sys};

use platform::{Internet, variable};
use sandboxes::ObjectSandboxes;

thread_local! {
    static ROSTER_CACHE: Rc<RosterCache> = Rc::default();
}

#[event(fetch)]
async fn fetch(request: web_sys::Request, env: Env, context: Context) -> Result<web_sys::Response> {
    let hung_up = js::aborted(&request.signal()).shared();
    let store = match platform::store(&env, platform::for_request(context, hung_up.clone())) {
        Ok(store) => store,
        Err(failure) => return Ok(js::to_response(reply::failure(&failure))?),
    };
    let sandboxes =
        Rc::new(ObjectSandboxes { env: env.clone(), runtime: Rc::clone(&store.runtime) });
    let secrets = Secrets::read(|name| variable(&env, name));
    let roster_cache = ROSTER_CACHE.with(Rc::clone);
    let web = Internet::new();
    let bridge = Rc::new(Bridge { sandboxes, store, secrets, roster_cache, web, audits: true });

    // A call is cancelled by being dropped, but the runtime abandons a request without dropping anything. So the
    // handler and the response body are dropped here when the caller hangs up.
    let response = match js::from_request(&request) {
        Ok(request) => tokio::select! {
            response = bridge.handle(request) => response,
            () = hung_up.clone() => reply::failure(&Failure::unknown("the caller hung up")),
        },
        Err(error) => {
            reply::failure(&Failure::invalid(format!("the request is malformed: {error}")))
        }
    };
    Ok(js::to_response(response.map(|body| match body {
        Body::Streamed(chunks) => Body::streamed(chunks.take_until(hung_up)),
        whole @ Body::Whole(_) => whole,
    }))?)
}
