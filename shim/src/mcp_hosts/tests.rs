use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::McpHost;

fn added(host: McpHost, text: &str) -> anyhow::Result<String> {
    host.with(text, &host.entry("/a \"b\"/sandbridge", &["mcp".to_owned(), "é\\".to_owned()]))
}

/// Whether `whole` has every visible character of `part`, in order.
fn is_subsequence(part: &str, whole: &str) -> bool {
    let mut whole = whole.chars();
    part.split_whitespace().flat_map(str::chars).all(|wanted| whole.any(|found| found == wanted))
}

#[test]
fn an_entry_is_laid_out_as_its_neighbours_are() {
    let text = "{\r\n\t\"mcpServers\": { // mine\r\n\t\t// about a\r\n\t\t\"a\": {},\r\n\t}\r\n}";
    let ours = "\r\n\t\t\"sandbridge\": {\r\n\t\t\t\"command\": \"/a \\\"b\\\"/sandbridge\",\r\n\t\t\t\"args\": [\"mcp\", \"é\\\\\"],\r\n\t\t},";
    let changed = added(McpHost::Gemini, text).unwrap();
    assert_eq!(changed, text.replace("{},", &format!("{{}},{ours}")));
    assert_eq!(McpHost::Gemini.without(&changed).unwrap(), text);
}

#[test]
fn the_users_own_fields_of_an_entry_are_kept() {
    let text = "[mcp_servers.sandbridge] # ours\nargs = [\n 'old',\n] # why\n\n[mcp_servers.sandbridge.env]\nA = '1'\n\n# theirs\n[b]\n";
    let changed = added(McpHost::Codex, text).unwrap();
    let expected = text
        .replace("[\n 'old',\n]", r#"["mcp", 'é\']"#)
        .replace("why\n", "why\ncommand = '/a \"b\"/sandbridge'\n");
    assert_eq!(changed, expected);
    assert_eq!(McpHost::Codex.without(&changed).unwrap(), "\n# theirs\n[b]\n");
}

#[test]
fn what_cannot_be_changed_safely_is_refused() {
    let cases = [
        (McpHost::Cursor, r#"{"a": 1 "b": 2}"#, "line 1"),
        (McpHost::Cursor, "[]", "object"),
        (McpHost::Cursor, r#"{"mcpServers": []}"#, "mcpServers"),
        (McpHost::Cursor, r#"{"mcpServers": {"sandbridge": {"url": "x"}}}"#, "URL"),
        (McpHost::Cursor, &"[".repeat(100_000), "not JSON"),
        (McpHost::Codex, "a = 1\nkey = secret", "line 2"),
    ];
    for (host, text, reason) in cases {
        let refusal = format!("{:#}", added(host, text).unwrap_err());
        assert!(refusal.contains(reason) && !refusal.contains("secret"), "{refusal}");
    }
}

fn any_json() -> impl Strategy<Value = String> {
    let servers = r#"(\"a\"_:_\{\}_(,_\"é\":1_)?(,_)?)?"#;
    let layout = format!(
        r#"\x{{feff}}?_(\{{_(\"x\":\[1,\]_,_)?(\"mcpServers\"_:_\{{_{servers}\}}_,?)?_\}}_)?"#
    );
    let gaps = r"( |\t|\n|\r\n|//,\}\n|/\*,\{\n?\*/){0,2}";
    prop::string::string_regex(&layout.replace("\\\"", "\"").replace('_', gaps)).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn adding_to_json_drops_nothing_and_can_be_undone(text in any_json()) {
        let changed = added(McpHost::Cursor, &text).unwrap();
        prop_assert!(is_subsequence(&text, &changed));
        prop_assert_eq!(&added(McpHost::Cursor, &changed).unwrap(), &changed);
        let comments = |text: &str| text.matches("//,}").count() + text.matches("/*,{").count();
        prop_assert_eq!(comments(&McpHost::Cursor.without(&changed).unwrap()), comments(&text));
    }

    #[test]
    fn adding_to_toml_drops_nothing_and_can_be_undone(
        text in r"\x{feff}?(# c\n)?(a = 1\n)?(mcp_servers\.b\.c = 1\n)?(\[mcp_servers\.d\]\n\n?)?(e = '{3}\n\[f\]'{3}\n?)?",
    ) {
        let changed = added(McpHost::Codex, &text).unwrap();
        prop_assert!(is_subsequence(&text, &changed));
        prop_assert_eq!(&added(McpHost::Codex, &changed).unwrap(), &changed);
        let removed = McpHost::Codex.without(&changed).unwrap();
        prop_assert!(removed.lines().eq(text.lines()), "{removed:?}");
    }
}
