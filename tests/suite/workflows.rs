//! Whole jobs as agents do them, across languages and with real packages.

use sandbridge_tests::{Session, target};
use serde_json::json;

#[test]
fn python_writes_a_csv_and_javascript_sums_it() {
    let session = Session::start();
    session.exec("python", "open('sales.csv', 'w').write('item,n\\na,3\\nb,4\\n')").ok();
    let sum =
        "const rows = require('fs').readFileSync('sales.csv', 'utf8').trim().split('\\n').slice(1);
               console.log(rows.reduce((sum, row) => sum + Number(row.split(',')[1]), 0));";
    assert_eq!(session.exec("javascript", sum).ok(), "7\n");
}

#[test]
fn javascript_filters_uploaded_json_into_a_file() {
    let session = Session::start();
    session.upload("users.json", r#"[{"id":1,"active":true},{"id":2,"active":false}]"#).ok();
    let input = target().path("files/users.json");
    let output = target().path("active.json");
    let filter = format!(
        "const fs = require('fs');
         const users = JSON.parse(fs.readFileSync('{input}'));
         fs.writeFileSync('{output}', JSON.stringify(users.filter(user => user.active)));"
    );
    session.code("javascript", &filter).ok();
    assert_eq!(session.export("/workspace/active.json").download(), br#"[{"id":1,"active":true}]"#);
}

#[test]
fn a_here_document_writes_a_log_and_grep_finds_its_errors() {
    let session = Session::start();
    let log = target().path("app.log");
    session
        .sh(&format!("cat > {log} <<'EOF'\nINFO up\nERROR $disk 'full'\nERROR `down`\nEOF"))
        .ok();
    assert_eq!(session.sh(&format!("grep ERROR {log}")).ok(), "ERROR $disk 'full'\nERROR `down`\n");
}

#[test]
fn python_saves_json_that_go_reports_on() {
    let session = Session::start();
    let file = target().path("scores.json");
    session.code("python", &format!("import json; json.dump([3, 4, 5], open('{file}', 'w'))")).ok();
    let report = format!(
        r#"package main
        import ("encoding/json"; "fmt"; "os")
        func main() {{
            var scores []int
            data, _ := os.ReadFile("{file}")
            json.Unmarshal(data, &scores)
            fmt.Println(len(scores), "scores:", scores)
        }}"#
    );
    assert_eq!(session.code("go", &report).ok(), "3 scores: [3 4 5]\n");
}

#[test]
fn pandas_writes_a_csv_and_its_link_downloads_it() {
    let session = Session::start();
    let file = target().path("products.csv");
    let code = format!(
        "import pandas; pandas.DataFrame({{'name': ['pen'], 'price': [2]}}).to_csv('{file}', index=False)"
    );
    let arguments =
        json!({"language": "python", "code": code, "libraries": ["pandas"], "timeout": 120});
    session.call("execute_code", arguments).quiet().ok();
    assert_eq!(session.export("/workspace/products.csv").download(), b"name,price\npen,2\n");
    assert_eq!(session.sh("ls -A").ok(), "products.csv\n");

    let wide =
        "import pandas; print(pandas.DataFrame({f'column_{n:02}': [n] for n in range(12)}).head())";
    assert_eq!(
        session.py(wide).ok().matches("column_").count(),
        12,
        "a notebook shows every column"
    );
}

#[test]
fn a_real_npm_package_installs() {
    let code = "console.log(require('lodash').chunk([1, 2, 3], 2).length)";
    let arguments = json!({"language": "javascript", "code": code, "libraries": ["lodash@4"]});
    assert_eq!(Session::start().call("execute_code", arguments).quiet().ok(), "2\n");
}

#[test]
fn a_cell_installs_with_uv_and_imports_at_once() {
    let code = "sh('uv pip install openpyxl')\nimport openpyxl\nopenpyxl.Workbook().sheetnames";
    assert_eq!(Session::start().py(code).quiet().value(), Some("['Sheet']"));
}
