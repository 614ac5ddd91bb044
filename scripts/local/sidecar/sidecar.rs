//! Stands in for Cloudflare's network sidecar where that cannot be pulled. It shares a container's
//! network and relays workerd's connections into it. Unlike the real one, it blocks no egress.
//!
//! workerd gives it only moments to start, which on a busy machine is too little for an interpreter.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::thread;

const INGRESS_PORT: u16 = 39001;

fn main() -> io::Result<()> {
    for workerd in TcpListener::bind((Ipv4Addr::UNSPECIFIED, INGRESS_PORT))?.incoming().flatten() {
        thread::spawn(move || serve(&workerd));
    }
    Ok(())
}

fn serve(mut workerd: &TcpStream) -> io::Result<()> {
    let mut request = BufReader::new(workerd);
    let head: Vec<_> =
        (&mut request).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let destination = head.iter().find(|line| line.to_lowercase().starts_with("x-dst-addr:"));
    let port = destination.and_then(|line| line.rsplit(':').next()?.parse::<u16>().ok());
    let status = match port.map(|port| TcpStream::connect((Ipv4Addr::LOCALHOST, port))) {
        Some(Ok(container)) => {
            workerd.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            thread::scope(|scope| {
                scope.spawn(|| relay(&container, workerd));
                relay(request, &container);
            });
            return Ok(());
        }
        Some(Err(_)) => "400 Bad Request",
        // workerd's plain requests configure egress.
        None => "200 OK",
    };
    workerd.write_all(
        format!("HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").as_bytes(),
    )?;
    // Closing with a body unread would reset the connection.
    io::copy(&mut request, &mut io::sink()).map(drop)
}

fn relay(mut from: impl Read, mut to: &TcpStream) {
    let _ = to.set_nodelay(true);
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}
