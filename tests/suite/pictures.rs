//! Pictures come back as image blocks, in the call that drew them.

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbridge_tests::{Reply, Session, picture, size_of_picture};
use serde_json::json;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

/// The most base64 that hosts take in one image is a million characters.
const LARGEST: usize = 750_000;

#[track_caller]
fn count_pngs(reply: &Reply) -> usize {
    reply.ok();
    for (media_type, bytes) in &reply.images {
        assert!(media_type == "image/png" && bytes.starts_with(PNG), "not a PNG: {media_type}");
    }
    reply.images.len()
}

#[test]
fn matplotlib_figures_come_back_once_each_and_fit() {
    let session = Session::start();
    let code = r#"import matplotlib.pyplot as g; g.bar(["u","v"],[2,5]); g.show(); print("drawn")"#;
    let reply = session.call("execute_python", json!({"code": code, "libraries": ["matplotlib"]}));
    assert_eq!((reply.ok(), count_pngs(&reply)), ("drawn\n", 1));
    for (code, count) in [
        ("print('no picture')", 0),
        ("g.plot([1, 2])", 1),
        ("figure = g.figure(); g.plot([1]); figure", 1),
        ("for n in range(2): g.figure(); g.plot([n])", 2),
    ] {
        assert_eq!(count_pngs(&session.py(code)), count, "{code}");
    }
    let noise = session
        .py("import numpy; g.figure(figsize=(15, 15)); g.imshow(numpy.random.rand(1200, 1200, 3))");
    assert!(matches!(&noise.images[..], [(_, bytes)] if bytes.len() <= LARGEST), "{noise}");
    let script = "import matplotlib.pyplot as g; g.plot([1]); print(g.get_backend().lower())";
    assert_eq!(session.code("python", script).ok(), "agg\n");
    assert_eq!(session.sh("ls -A").ok(), "");

    session.py("g.figure(figsize=(3, 2), dpi=100); g.plot([1, 2])").ok();
    let saved = "g.savefig('a.png'); picture = g.imread('a.png'); picture.shape[:2], bool(picture.min() < 1)";
    assert_eq!(session.py(saved).noticed("hint", &["savefig"]).value(), Some("((200, 300), True)"));
}

#[test]
fn a_chart_that_needs_a_browser_says_so() {
    let session = Session::start();
    session.upload("chart.py", "class Chart: pass\nChart.__module__ = 'bokeh.plotting'").ok();
    for code in
        ["import webbrowser; webbrowser.open('chart.html')", "from files.chart import *; Chart()"]
    {
        session.py(code).noticed("hint", &["browser", "export_file"]).ok();
    }
    session.py("1").quiet();
}

#[test]
fn an_object_with_a_picture_of_itself_is_shown() {
    let session = Session::start();
    for kind in ["png", "jpeg"] {
        let bytes = picture(kind, 8, 8);
        let reply = session.py(&format!(
            "class Art:\n    def _repr_{kind}_(self): return bytes({bytes:?})\nArt()"
        ));
        assert_eq!(reply.images, [(format!("image/{kind}"), bytes)], "{reply}");
    }
    let huge = session
        .py(&format!("class Art:\n    def _repr_png_(self): return bytes({PNG:?}) * 10**6\nArt()"));
    assert!(huge.images.is_empty() && huge.to_string().contains("picture"), "{huge}");
}

#[test]
fn many_large_pictures_fit_one_result_together() {
    let session = Session::start();
    let content = BASE64_STANDARD.encode(picture("png", 500, 490));
    session
        .call(
            "upload_files",
            json!({"files": [{"name": "a.png", "content": content, "encoding": "base64"}]}),
        )
        .ok();
    let reply = session.py("class Art:\n    def _repr_png_(self): return open('files/a.png', 'rb').read()\nfor _ in range(8): display(Art())");
    assert_eq!(reply.images.len(), 8, "{reply}");
    assert!(reply.images.iter().all(|(_, bytes)| size_of_picture(bytes).0 > 100));
    assert!(reply.images.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() <= 675_000);
}
