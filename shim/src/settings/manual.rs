//! Tests that the manual lists every declared setting, and every variable of ClawQL's.

use sandbridge_service::Settings;
use sandbridge_service::settings::Declaration;

use super::{McpSettings, ShimSettings, clawql};

fn row(setting: &Declaration) -> String {
    let flag = format!("--{} {}", setting.flag(), setting.placeholder);
    let default = if setting.is_switch() { "" } else { setting.default };
    format!("| `{}` | {} | {default} |\n", flag.trim_end(), setting.help)
}

#[test]
fn the_settings_page_has_every_declaration() {
    let page = include_str!("../../../docs/settings.md");
    let groups = [ShimSettings::DECLARATIONS, McpSettings::DECLARATIONS, Settings::DECLARATIONS];
    let tables = groups.map(|settings| {
        format!("|---|---|---|\n{}\n", settings.iter().map(row).collect::<String>())
    });
    let missing: Vec<_> = tables.into_iter().filter(|table| !page.contains(table)).collect();
    assert!(missing.is_empty(), "docs/settings.md must hold:\n{}", missing.concat());
}

#[test]
fn the_clawql_page_has_every_variable() {
    for name in clawql::VARIABLES {
        assert!(include_str!("../../../docs/clawql.md").contains(&format!("`{name}`")), "{name}");
    }
}
