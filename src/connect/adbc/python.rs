//! The Python environments into which `pip` may have put a driver.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

/// The working directory leaves the path before anything is imported.
const QUESTION: &str = r#"
import sys
sys.path[:] = [folder for folder in sys.path if folder not in ("", ".")]
import json, os, sysconfig
setting = lambda name: sysconfig.get_config_var(name) or ""
folders = [os.path.join(sys.base_prefix, "lib"), setting("LIBDIR")]
folders.append(os.path.join(setting("LIBDIR"), setting("MULTIARCH")))
name = "libpython" + setting("LDVERSION") + ".so.1.0"
print(json.dumps({"path": sys.path, "libraries": [os.path.join(folder, name) for folder in folders]}))
"#;

/// What an interpreter says of itself.
#[derive(Deserialize)]
pub(super) struct Python {
    path: Vec<PathBuf>,
    libraries: Vec<PathBuf>,
}

impl Python {
    /// The folders of the activated environments, and of the one into which `pip` may have put this program.
    pub(super) fn prefixes() -> impl Iterator<Item = PathBuf> {
        let program = env::current_exe().and_then(std::fs::canonicalize).ok();
        let own = program.and_then(|program| {
            let folder = program.parent().filter(|it| it.ends_with("bin"))?;
            folder.parent().map(Path::to_owned)
        });
        ["VIRTUAL_ENV", "CONDA_PREFIX"]
            .into_iter()
            .filter_map(env::var_os)
            .map(PathBuf::from)
            .filter(|prefix| prefix.is_absolute())
            .chain(own)
    }

    /// Those environments, then the first Python on `PATH`. Each is started only when it is reached.
    pub(super) fn active() -> impl Iterator<Item = Self> {
        let interpreter_in = |folder: PathBuf| {
            ["python3", "python", "python.exe"]
                .map(|name| folder.join(name))
                .into_iter()
                .find(|program| program.is_absolute() && program.is_file())
        };
        let on_path =
            env::split_paths(&env::var_os("PATH").unwrap_or_default()).find_map(interpreter_in);
        Self::prefixes()
            .filter_map(move |prefix| {
                [prefix.join("bin"), prefix.join("Scripts"), prefix]
                    .into_iter()
                    .find_map(interpreter_in)
            })
            .chain(on_path)
            .filter_map(|program| Self::ask(&program))
    }

    fn ask(program: &Path) -> Option<Self> {
        let output = Command::new(program)
            .args(["-c", QUESTION])
            .current_dir(program.parent()?)
            .stdin(Stdio::null())
            .output()
            .ok()?;
        // A site's own start-up code may print too.
        let answer = output.stdout.trim_ascii_end().rsplit(|byte| *byte == b'\n');
        serde_json::from_slice({ answer }.next()?).ok()
    }

    /// The shared library that matches a path below `site-packages`, with one `*` or more in its name.
    pub(super) fn find(&self, pattern: &str) -> Option<PathBuf> {
        let (package, name) = pattern.rsplit_once('/').unwrap_or(("", pattern));
        let name = globset::Glob::new(name).ok()?.compile_matcher();
        let is_library = |file: &PathBuf| {
            file.file_name().is_some_and(|found| name.is_match(found))
                && (file.extension())
                    .is_some_and(|kind| ["so", "dylib", "dll", "pyd"].iter().any(|k| kind == *k))
        };
        (self.path.iter())
            .filter(|folder| folder.is_absolute())
            .filter_map(|folder| folder.join(package).read_dir().ok())
            .find_map(|files| files.flatten().map(|file| file.path()).find(is_library))
    }

    /// Its `libpython`, which not every installation has.
    pub(super) fn library(&self) -> Option<&Path> {
        (self.libraries.iter())
            .map(PathBuf::as_path)
            .find(|library| library.is_absolute() && library.is_file())
    }
}
