//! Sandbridge on Cloudflare Workers. This crate is internal.
//!
//! The fetch handler serves the service's routes. It gives each call to its [`sandbox`]'s Durable
//! Object, which drives one [`container`]. One more Durable Object keeps the [`ledger`].
//!
//! Each part uses only those below it:
//!
//! | Part | Job |
//! |---|---|
//! | [`fleet`] | Everybody's sandboxes, as the routes see them |
//! | [`sandbox`], [`ledger`] | The Durable Objects: one for each sandbox, and one that knows of all |
//! | [`support`] | What a sandbox's lifecycle needs of its object |
//! | [`container`] | Starting a container, and reaching its guest |
//! | [`record`], [`roster`] | What a sandbox's object stores; the personal tokens |
//! | [`platform`], [`blobs`] | The clock, settings and `fetch`; R2 |
//! | [`order`], [`ledger_entry`], [`objects`] | The requests that each object takes, and how they travel |
//! | [`js`], [`timer`] | Conversions to JavaScript's types, and sleeping |

mod blobs;
mod container;
mod fleet;
mod js;
mod ledger;
mod ledger_entry;
mod objects;
mod order;
mod platform;
mod record;
mod roster;
mod sandbox;
mod support;
mod timer;

use std::rc::Rc;

use futures::{FutureExt, StreamExt};
use sandbridge_protocol::Failure;
use sandbridge_service::routes::{Bridge, Secrets};
use sandbridge_service::team::RosterCache;
use sandbridge_service::{Body, reply};
use worker::{Context, Env, Result, event, web_sys};

use fleet::ObjectFleet;
use platform::{Internet, variable};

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
    let fleet = Rc::new(ObjectFleet { env: env.clone(), runtime: Rc::clone(&store.runtime) });
    let secrets = Secrets::read(|name| variable(&env, name));
    let roster_cache = ROSTER_CACHE.with(Rc::clone);
    let web = Rc::new(Internet);
    let bridge = Rc::new(Bridge { fleet, store, secrets, roster_cache, web, audits: true });

    // The runtime abandons a request without dropping anything, and a call is cancelled by being dropped.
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
