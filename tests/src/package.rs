//! One version of a package, as a wheel, a source archive, an npm tarball or a crate.

use std::io::{Cursor, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha512};

type Files = Vec<(String, String)>;

/// Its module has `NAME` and `VERSION`.
#[derive(Clone)]
pub struct Package {
    pub(crate) name: String,
    pub(crate) version: String,
    needs: Vec<String>,
    optional: Vec<String>,
    files: Files,
    install_script: Option<String>,
}

impl Package {
    /// One that is only its module.
    pub fn new(name: &str, version: &str) -> Self {
        let (needs, optional, files, install_script) = Default::default();
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            needs,
            optional,
            files,
            install_script,
        }
    }

    /// Adds a dependency.
    pub fn needing(mut self, requirement: &str) -> Self {
        self.needs.push(requirement.to_owned());
        self
    }

    /// Adds a dependency that npm can do without.
    pub fn liking(mut self, name: &str) -> Self {
        self.optional.push(name.to_owned());
        self
    }

    /// Adds a file. `INFO` in its path is a wheel's `.dist-info`.
    pub fn with(mut self, path: &str, text: &str) -> Self {
        self.files.push((path.to_owned(), text.to_owned()));
        self
    }

    /// Has this shell command run as it is installed. For Python it then has no wheel.
    pub fn running(self, command: &str) -> Self {
        Self { install_script: Some(command.to_owned()), ..self }
    }

    /// The name and the bytes of what pip downloads.
    pub fn for_python(&self) -> (String, Vec<u8>) {
        let Self { name, version, .. } = self;
        let Some(script) = &self.install_script else {
            return (format!("{name}-{version}-py3-none-any.whl"), zip(&self.wheel_files()));
        };
        let backend = format!(
            "import os, zipfile
def build_wheel(directory, config_settings=None, metadata_directory=None):
    assert os.system({script:?}) == 0
    with zipfile.ZipFile(f'{{directory}}/{name}-{version}-py3-none-any.whl', 'w') as wheel:
        for path, text in {}:
            wheel.writestr(path, text)
    return os.path.basename(wheel.filename)",
            json!(self.wheel_files())
        );
        let project =
            "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
        let files = [("backend.py", backend), ("pyproject.toml", project.into())];
        (
            format!("{name}-{version}.tar.gz"),
            tarball(&files.map(|(path, text)| (format!("{name}-{version}/{path}"), text))),
        )
    }

    fn wheel_files(&self) -> Files {
        let Self { name, version, .. } = self;
        let needs: Vec<_> =
            self.needs.iter().map(|need| format!("Requires-Dist: {need}\n")).collect();
        let mut files = vec![
            (format!("{name}/__init__.py"), format!("NAME = {name:?}\nVERSION = {version:?}\n")),
            (
                "INFO/METADATA".into(),
                format!(
                    "Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{}",
                    needs.concat()
                ),
            ),
            (
                "INFO/WHEEL".into(),
                "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into(),
            ),
        ];
        files.extend(self.files.clone());
        let info = format!("{name}-{version}.dist-info");
        let paths = files.iter().map(|(path, _)| path.as_str()).chain(["INFO/RECORD"]);
        let record: Vec<_> = paths.map(|path| path.replace("INFO", &info) + ",,\n").collect();
        files.push(("INFO/RECORD".into(), record.concat()));
        files.into_iter().map(|(path, text)| (path.replace("INFO", &info), text)).collect()
    }

    pub(crate) fn for_npm(&self) -> Vec<u8> {
        let module =
            format!("exports.NAME = {:?};\nexports.VERSION = {:?};\n", self.name, self.version);
        let own =
            [("package.json".into(), self.manifest().to_string()), ("index.js".into(), module)];
        let files = own
            .iter()
            .chain(&self.files)
            .map(|(path, text)| (format!("package/{path}"), text.clone()));
        tarball(&files.collect::<Vec<_>>())
    }

    pub(crate) fn for_cargo(&self) -> Vec<u8> {
        let Self { name, version, .. } = self;
        let manifest = format!("[package]\nname = {name:?}\nversion = {version:?}\n");
        tarball(&[
            (format!("{name}-{version}/Cargo.toml"), manifest),
            (format!("{name}-{version}/src/lib.rs"), format!("pub const NAME: &str = {name:?};")),
        ])
    }

    /// Its entry on a registry's page.
    pub(crate) fn npm_entry(&self, address: &str) -> Value {
        let mut entry = self.manifest();
        let hash = BASE64_STANDARD.encode(Sha512::digest(self.for_npm()));
        entry["dist"] = json!({"tarball": address, "integrity": format!("sha512-{hash}")});
        entry
    }

    fn manifest(&self) -> Value {
        let mut manifest = json!({"name": self.name, "version": self.version});
        for need in &self.needs {
            manifest["dependencies"][need] = json!("*");
        }
        for name in &self.optional {
            manifest["optionalDependencies"][name] = json!("*");
        }
        if let Some(script) = &self.install_script {
            manifest["hasInstallScript"] = json!(true);
            manifest["scripts"]["install"] = json!(script);
        }
        manifest
    }
}

fn tarball(files: &[(String, String)]) -> Vec<u8> {
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut archive = tar::Builder::new(gzip);
    for (path, text) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(1_700_000_000);
        archive.append_data(&mut header, path, text.as_bytes()).expect("room in memory");
    }
    archive.into_inner().and_then(flate2::write::GzEncoder::finish).expect("room in memory")
}

pub(crate) fn zip(files: &[(String, String)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options =
        zip::write::SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
    for (path, text) in files {
        archive.start_file(path, options).expect("room in memory");
        archive.write_all(text.as_bytes()).expect("room in memory");
    }
    archive.finish().expect("room in memory").into_inner()
}
