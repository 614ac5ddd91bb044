//! Cells give the same with a sleep or a fork after each as straight through, or a notice names what differs.
//!
//! A table in `fidelity/` has cases, each under a `##` heading: a cell, perhaps `--` and a second cell, and then `=>` and a
//! probe. A case with the heading `named: WORD` may differ, since a notice must have that word.

use sandbridge_tests::{Reply, Session, assert_mentions};
use serde_json::json;

use crate::ROOMY;

struct Case {
    heading: &'static str,
    cells: [&'static str; 2],
    probe: &'static str,
}

fn cases(table: &'static str) -> Vec<Case> {
    let case = |text: &'static str| {
        let (heading, rest) = text.split_once('\n').unwrap();
        let (cells, probe) = rest.split_once("\n=> ").unwrap();
        Case {
            heading,
            cells: cells.split_once("\n--\n").unwrap_or((cells, "")).into(),
            probe: probe.trim(),
        }
    };
    table.split("## ").skip(1).map(case).collect()
}

/// Runs the cells of every case, with `between` after each round. Returns each probe's result, and every notice.
fn run(
    cases: &[Case],
    libraries: &[&str],
    between: impl Fn(Session) -> Session,
) -> (Vec<String>, String) {
    let mut session = Session::without_wait(ROOMY);
    let mut notices = String::new();
    let mut cell = |session: &Session, code: String| -> Reply {
        let reply = session.call("execute_python", json!({"code": code, "libraries": libraries}));
        reply.ok();
        notices += &reply["notices"].to_string();
        reply
    };
    for round in 0..2 {
        cell(&session, cases.iter().map(|case| case.cells[round]).collect::<Vec<_>>().join("\n"));
        session = between(session);
    }
    let probes: Vec<_> = cases.iter().map(|case| case.probe).collect();
    let probing = format!(
        "for probe in {}:\n    try: print(repr(eval(probe)).replace('\\n', ' '))\n    except Exception as error: print('raised', repr(error))",
        json!(probes)
    );
    let results = cell(&session, probing).ok().lines().map(str::to_owned).collect();
    (results, notices)
}

fn compare(table: &'static str, libraries: &[&str]) {
    let cases = cases(table);
    let sleep = |session: Session| {
        session.doze();
        session
    };
    let fork = |session: Session| session.fork().0;
    // The first run fills the package cache, and the other two then mostly wait.
    let (straight, _) = run(&cases, libraries, |session| session);
    assert_eq!(straight.len(), cases.len());
    assert!(straight.iter().all(|result| !result.starts_with("raised")), "{straight:#?}");
    let interrupted = std::thread::scope(|scope| {
        let sleeping = scope.spawn(|| run(&cases, libraries, sleep));
        [run(&cases, libraries, fork), sleeping.join().unwrap()]
    });
    for (results, notices) in interrupted {
        println!("{notices}");
        assert!(!notices.contains("variables are gone"), "{notices}");
        let mut differences = Vec::new();
        for ((case, expected), found) in cases.iter().zip(&straight).zip(&results) {
            match case.heading.strip_prefix("named: ") {
                Some(word) => assert_mentions(&notices, &[word]),
                None if found == expected => {}
                None => differences.push(format!("{}:\n  {expected}\n  {found}", case.heading)),
            }
        }
        assert!(differences.is_empty(), "{}", differences.join("\n"));
    }
}

#[test]
fn the_standard_librarys_values_are_right_or_named() {
    compare(include_str!("fidelity/standard.txt"), &[]);
}

#[test]
fn data_libraries_values_are_right_or_named() {
    compare(
        include_str!("fidelity/libraries.txt"),
        &["pandas", "scikit-learn", "polars", "pydantic"],
    );
}
