//! Where programs look for certificate authorities, and where in its private directory a guest puts its own.

pub const BUNDLE: &str = "real/authorities.pem";
pub const FOR_JAVA: &str = "real/authorities.jks";
pub const FOR_CHROMIUM: &str = "real/chromium.json";

pub const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
pub const JAVA_STORES: [&str; 2] = ["/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"];
pub const CHROMIUM_POLICIES: [&str; 3] = [
    "/etc/chromium/policies/managed/sandbridge.json",
    "/etc/opt/chrome/policies/managed/sandbridge.json",
    "/etc/opt/chrome_for_testing/policies/managed/sandbridge.json",
];
