//! The largest file moves each way without being held in memory.

use std::fs::File;
use std::io::{Read, Write};

use sandbridge_tests::{Bridge, Finished, Host, Server, Session, http};
use serde_json::json;

use crate::native;

on_both_servers!(a_hundred_megabytes_cross_a_bridge);

const LIMIT: u64 = 100_000_000;

fn round_trip(session: &Session) {
    let machine = &session.host.machine;
    let mut file = File::create(machine.path("work/big")).unwrap();
    std::io::copy(&mut File::open("/dev/urandom").unwrap().take(LIMIT), &mut file).unwrap();
    session.upload("small", "so that the sandbox has started").ok();

    let export = session.host.in_flat_memory(|| {
        session.call("upload_files", json!({"paths": ["big"]})).ok();
        let export = session.export("files/big");
        let mut copy = File::create(machine.path("work/downloaded")).unwrap();
        http().get(export.text("url")).send().unwrap().copy_to(&mut copy).unwrap();
        export
    });
    for copy in ["downloaded", export.text("path")] {
        Finished::run(machine.program("cmp").args(["big", copy]), "").ok();
    }

    file.write_all(b"!").unwrap();
    session.call("upload_files", json!({"paths": ["big"]})).refused(&["max-file-size"]);
    assert_eq!(session.sh("wc -c < files/big").ok().trim(), LIMIT.to_string());
}

#[test]
fn a_hundred_megabytes_reach_a_local_sandbox_and_return() {
    round_trip(&Session::on(Host::stdio(&native(), &[])));
}

fn a_hundred_megabytes_cross_a_bridge(server: Server) {
    round_trip(&Session::on(Host::through(Bridge::shared(server, &[]))));
}
