//! `manage_session`'s `checkpoint` and `restore`.

use sandbridge_tests::Session;
use serde_json::json;

use crate::mirrored;

#[test]
fn restore_brings_back_files_packages_and_variables_as_often_as_asked() {
    let session = Session::with(&mirrored());
    session
        .call("execute_python", json!({"code": "import tiny; rows = [1]", "libraries": ["tiny"]}))
        .ok();
    session.sh("mkdir -p data/empty; echo one > data/file").ok();
    session.manage("checkpoint").quiet().ok();
    for _ in 0..2 {
        session
            .call(
                "execute_python",
                json!({"code": "rows.append(2); later = 1", "libraries": ["other"]}),
            )
            .ok();
        session.sh("rm -r data; touch new").ok();
        session.launch("while sleep 0.1; do touch busy; done");
        session.manage("restore").noticed("resumed", &["checkpoint", "variables"]).ok();
        assert_eq!(
            session.sh("sleep 0.3; echo * data/*; cat data/file").ok(),
            "data data/empty data/file\none\n"
        );
        assert_eq!(
            session.py("rows, tiny.NAME, 'later' in dir()").value(),
            Some("([1], 'tiny', False)")
        );
        session.py("import other").failed(&["ModuleNotFoundError"]);
    }
}

#[test]
fn the_latest_checkpoint_counts_and_without_one_nothing_is_lost() {
    let session = Session::start();
    session.manage("restore").refused(&[]);
    session.py("x = 1").ok();
    session.manage("restore").refused(&["no checkpoint"]);
    for code in ["x += 1", "x += 1"] {
        session.manage("checkpoint").ok();
        session.py(code).ok();
    }
    session.manage("restore").ok();
    assert_eq!(session.py("x").value(), Some("2"));
}

#[test]
fn a_first_call_can_be_a_checkpoint() {
    let session = Session::start();
    session.manage("checkpoint").ok();
    session.sh("touch new").ok();
    session.manage("restore").ok();
    assert_eq!(session.sh("ls").ok(), "");
}
