//! Messages to Durable Objects: JSON in, and JSON or a failure out.

use http::{Request, Response};
use sandbridge_protocol::Failure;
use sandbridge_service::{Body, reply};
use serde::Serialize;
use serde::de::DeserializeOwned;
use worker::Env;
use worker::worker_sys::Fetcher;

use crate::js;

/// The size limit for an object's reply. Our own objects are trusted, so this only guards against a mistake.
const MAX_REPLY: u64 = 16 << 20;

/// Sends `message` to the object called `name`. If the object does not answer, the outcome is unknown.
pub async fn send(
    env: &Env,
    binding: &str,
    name: &str,
    message: &impl Serialize,
) -> Result<Response<Body>, Failure> {
    let stub = env.durable_object(binding).and_then(|objects| objects.get_by_name(name));
    let stub = stub.map_err(|error| {
        Failure::unavailable(format!("the bridge lacks its {binding} binding: {error}"))
    })?;
    let lost = |error: &dyn std::fmt::Display| {
        Failure::unknown(format!("its {binding} Durable Object failed: {error}"))
    };
    let request =
        Request::post("http://object/").body(Body::json(message)).map_err(|error| lost(&error))?;
    let response = js::fetch(request, |request| stub.into_rpc::<Fetcher>().fetch(request)).await;
    let response = response.map_err(|error| lost(&error))?;
    if response.status().is_success() { Ok(response) } else { Err(read(response).await?) }
}

pub async fn read<T: DeserializeOwned>(answer: Response<Body>) -> Result<T, Failure> {
    answer
        .into_body()
        .read_json(MAX_REPLY)
        .await
        .map_err(|error| Failure::unknown(format!("a Durable Object's answer was lost: {error}")))
}

/// The object's side of [`send`].
pub async fn receive<T: DeserializeOwned>(
    mut request: worker::Request,
    answer: impl AsyncFnOnce(T) -> Result<Response<Body>, Failure>,
) -> worker::Result<worker::Response> {
    let message = serde_json::from_slice(&request.bytes().await?)?;
    let response = answer(message).await.unwrap_or_else(|failure| reply::failure(&failure));
    Ok(js::to_response(response)?.into())
}
