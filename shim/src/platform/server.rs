//! Serves a bridge's routes on a socket.

use std::convert::Infallible;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use sandbridge_service::routes::Bridge;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::spawn_local;

use super::{Outgoing, incoming};

/// Accepts connections until `stop`. Requests under way go on, and the result can wait for them.
pub async fn serve(
    listener: TcpListener,
    bridge: Rc<Bridge>,
    stop: impl Future,
) -> GracefulShutdown {
    let (connections, mut stop) = (GracefulShutdown::new(), pin!(stop));
    loop {
        let socket = tokio::select! {
            socket = accept(&listener) => socket,
            _ = &mut stop => return connections,
        };
        let bridge = Rc::clone(&bridge);
        let service = service_fn(move |request: Request<Incoming>| {
            let response = Rc::clone(&bridge).handle(request.map(incoming));
            async move { Ok::<_, Infallible>(response.await.map(Outgoing)) }
        });
        // With a timer, a peer that never finishes its headers is dropped.
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .serve_connection(TokioIo::new(socket), service);
        spawn_local(connections.watch(connection));
    }
}

pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        if let Ok((socket, _)) = listener.accept().await {
            let _ = socket.set_nodelay(true);
            return socket;
        }
        // Out of descriptors, most likely, which passes.
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
