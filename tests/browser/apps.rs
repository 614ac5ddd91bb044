//! Real apps work in a preview.

use sandbridge_tests::{Finished, Host, Machine, NATIVE, Session, eventually, mock, requests};
use serde_json::json;
use wiremock::ResponseTemplate;

use crate::open;

fn session() -> Session {
    Session::on(Host::stdio(&Machine::on(NATIVE.name()), &[]))
}

/// Starts `command`, and returns the preview of its `port`.
fn serve(session: &Session, command: &str, port: u16) -> String {
    session.launch(command);
    let preview = || session.call("preview_port", json!({"port": port}));
    eventually("it listens", || !preview().is_error);
    preview().text("url").to_owned()
}

/// What `code` returns in the page at `url`. See `drive.cjs`.
fn in_page(session: &Session, url: &str, code: &str) -> String {
    let machine = &session.host.machine;
    let mut browser = open(machine, "about:blank");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/browser/drive.cjs");
    let mut node = machine.program("node");
    node.args([script, &browser.announced("DevTools listening on "), url, code]);
    Finished::run(&mut node, "").ok().trim_end().to_owned()
}

fn install(session: &Session, library: &str) {
    session.call("execute_python", json!({"code": "", "libraries": [library]})).ok();
}

#[test]
fn gradio_submits() {
    let session = session();
    install(&session, "gradio");
    let app = "import gradio; gradio.Interface(lambda text: text.upper(), 'text', 'text', analytics_enabled=False).launch(server_port=7860)";
    session.write("app.py", app).ok();
    let url = serve(&session, "python3 app.py", 7860);
    let code = "const box = await until(() => document.querySelector('textarea'));
        box.value = 'quiet';
        box.dispatchEvent(new Event('input', { bubbles: true }));
        return until(() => {
            [...document.querySelectorAll('button')].find((it) => it.innerText === 'Submit')?.click();
            return document.querySelectorAll('textarea')[1]?.value;
        })";
    assert_eq!(in_page(&session, &url, code), "QUIET");
}

#[test]
fn streamlit_takes_a_large_upload() {
    let session = session();
    install(&session, "streamlit");
    let app = "import streamlit
if file := streamlit.file_uploader('File'): streamlit.text(f'got {file.getvalue().count(7)} sevens')";
    session.write("app.py", app).ok();
    let url = serve(&session, "streamlit run app.py --server.headless true", 8501);
    let code = "const input = await until(() => document.querySelector('input[type=file]'));
        const chosen = new DataTransfer();
        chosen.items.add(new File([new Uint8Array(12e6).fill(7)], 'data.bin'));
        input.files = chosen.files;
        input.dispatchEvent(new Event('change', { bubbles: true }));
        return until(() => document.body.innerText.match(/got .*/)?.[0])";
    assert_eq!(in_page(&session, &url, code), "got 12000000 sevens");
}

#[test]
fn a_page_has_allowed_scripts_its_sibling_and_its_cookies_and_the_model_hears_of_the_rest() {
    let script = || {
        mock(ResponseTemplate::new(200).set_body_raw("window.loaded = 'script'", "text/javascript"))
    };
    let (allowed, other) = (script(), script());
    let [allowed_host, other_host] = [("cdn", &allowed), ("other", &other)]
        .map(|(name, server)| format!("{name}.test:{}", server.address().port()));
    let session = session();
    session.host.machine.sandbridge(&["allow", &allowed_host]).ok();
    let server = "require('http').createServer((request, reply) => {
        reply.writeHead(200, { 'access-control-allow-origin': '*', 'content-type': 'text/html' });
        reply.end(request.url === '/cookie' ? request.headers.cookie : process.argv[2]);
    }).listen(process.argv[2])";
    session.write("server.cjs", server).ok();
    let [page, sibling] =
        [8001, 8002].map(|port| serve(&session, &format!("node server.cjs {port}"), port));
    let code = format!(
        "const load = (host) => new Promise((resolve) => document.head.append(Object.assign(document.createElement('script'),
            {{ src: `http://${{host}}/`, onload: () => resolve(loaded), onerror: () => resolve('held') }})));
        const get = (url) => fetch(url).then((it) => it.text(), () => 'held');
        document.cookie = 'own=1';
        const seen = [await load('{allowed_host}'), await get('{sibling}'), await get('/cookie'),
            await load('{other_host}'), await get('http://{allowed_host}/')];
        await new Promise((resolve) => setTimeout(resolve, 1000));
        return seen.join()"
    );
    assert_eq!(in_page(&session, &page, &code), "script,8002,own=1,held,held");
    session.sh("true").noticed("blocked", &[&other_host, "sandbridge allow"]);
    assert_eq!((requests(&allowed).len(), requests(&other).len()), (1, 0));
}
