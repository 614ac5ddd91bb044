//! Each common client reaches an allowed host with no setting, and is refused with a notice for another.

use sandbridge_tests::{Api, Bridge, Host, Machine, NATIVE, Session, assert_mentions, unique};
use serde_json::json;

/// Each prints the answer of `URL`.
const CLIENTS: [(&str, &str); 9] = [
    ("shell", "curl -sS URL"),
    ("shell", "curl -sS --noproxy '*' URL"),
    ("shell", "wget -nv -t 1 -O - URL"),
    ("python", "import requests; print(requests.get('URL').text)"),
    (
        "python",
        "import aiohttp, asyncio
async def main():
    async with aiohttp.ClientSession() as web: print(await (await web.get('URL')).text())
asyncio.run(main())",
    ),
    (
        "javascript",
        "import https from 'https'; import { pipeline } from 'stream/promises';
        await pipeline(await new Promise((resolve) => https.get('URL', resolve)), process.stdout)",
    ),
    ("javascript", "console.log(await (await fetch('URL')).text())"),
    (
        "javascript",
        "const socket = new WebSocket('URL'.replace('http', 'ws'));
        socket.onmessage = ({ data }) => { console.log(data); socket.close() };
        socket.onerror = () => process.exit(1)",
    ),
    (
        "go",
        r#"package main
import ("io"; "net/http"; "os")
func main() {
    reply, err := http.Get("URL")
    if err == nil { _, err = io.Copy(os.Stdout, reply.Body) }
    if err != nil { panic(err) }
}"#,
    ),
];

fn hosts() -> String {
    let Api { plain, secure, .. } = Api::shared();
    format!("secure.test={secure},plain.test:8443={plain}")
}

/// Makes a file with the authorities that this machine trusts, and that of the API.
fn authorities(machine: &Machine) -> String {
    let usual =
        std::env::var("SSL_CERT_FILE").unwrap_or("/etc/ssl/certs/ca-certificates.crt".into());
    let usual = std::fs::read_to_string(usual).unwrap();
    machine.write("authorities.pem", format!("{usual}\n{}", Api::shared().authority))
}

fn try_each_client(session: &Session) {
    session.call("execute_python", json!({"code": "", "libraries": ["aiohttp", "requests"]})).ok();
    let mark = unique();
    for (number, (language, code)) in CLIENTS.into_iter().enumerate() {
        let get = |place: &str| {
            let code = code.replace("URL", &format!("https://{place}"));
            if language == "shell" { session.sh(&code) } else { session.code(language, &code) }
        };
        for host in ["secure.test", "plain.test:8443"] {
            assert_eq!(get(host).quiet().ok().trim_end(), "hello", "{code}");
        }
        let other = format!("other{number}.test");
        get(&format!("{other}/{mark}")).failed(&[]).noticed("blocked", &[&other]);
    }
    assert!(Api::shared().seen(&mark).is_empty());
}

fn try_locally(machine: Machine) {
    let trusted = authorities(&machine);
    let machine = machine.env("SSL_CERT_FILE", trusted).set(&[("allow-host", &hosts())]);
    try_each_client(&Session::on(Host::stdio(&machine, &[])));
}

#[test]
fn in_a_native_sandbox() {
    try_locally(Machine::of_plain_user().set(&[("backend", NATIVE.name())]));
}

#[test]
fn in_docker() {
    try_locally(Machine::on("docker"));
}

#[test]
fn on_the_worker() {
    let machine = Machine::default();
    let bridge = Bridge::worker_with(&[
        ("NODE_EXTRA_CA_CERTS", &authorities(&machine)),
        ("SANDBRIDGE_ALLOW_HOST", &hosts()),
    ]);
    try_each_client(&Session::on(Host::stdio(&bridge.client(), &[])));
}

#[test]
fn the_host_checks_a_servers_certificate() {
    let machine = Machine::on(NATIVE.name()).set(&[("allow-host", &hosts())]);
    let mark = unique();
    let answer = machine.sh(&[], &format!("curl -sSk https://secure.test/{mark}"));
    assert_mentions(&answer.stdout, &["certificate"]);
    assert!(Api::shared().seen(&mark).is_empty());
}
