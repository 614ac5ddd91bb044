//! How the guard compares names.

use std::ffi::OsStr;

use sandbridge_protocol::guest::protection::PACKAGE_DIRECTORIES;

pub fn is_in_packages<'a>(names: impl IntoIterator<Item = &'a OsStr>) -> bool {
    names.into_iter().any(is_package_directory)
}

pub fn is_package_directory(name: &OsStr) -> bool {
    PACKAGE_DIRECTORIES.iter().any(|directory| name == *directory)
}

/// Normalises `name`, so that names which some filesystem treats as the same compare equal.
/// It folds case, and removes the invisible characters that HFS+ ignores.
pub fn folded(name: &OsStr) -> String {
    let name = name.to_string_lossy();
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    let is_ignored = |character| matches!(character, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    name.replace(is_ignored, "").to_uppercase().to_lowercase()
}
