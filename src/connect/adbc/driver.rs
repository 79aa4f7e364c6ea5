//! Finding and loading a driver.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use adbc_core::error::{Error as DriverError, Status};
use adbc_core::options::AdbcVersion;
use adbc_core::{LOAD_FLAG_SEARCH_SYSTEM, LOAD_FLAG_SEARCH_USER};
use adbc_driver_manager::ManagedDriver;

use super::python::Python;
use super::shim;
use crate::model::{Error, Result, lock};

/// What is known of a driver before it is found.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Driver {
    /// The name of its manifest, and the `NAME` of `libNAME.so` or `libadbc_driver_NAME.so`.
    name: String,
    /// Its library below `site-packages`. A `*` in the file's name stands for any text.
    python_file: String,
    entry_point: Option<String>,
    /// The package on PyPI.
    package: String,
    /// A library or manifest that the user chose. Nothing else is then tried.
    path: Option<PathBuf>,
}

impl Driver {
    /// The driver of this name, such as `duckdb`, `chdb` or `snowflake`.
    pub(crate) fn named(name: &str) -> Self {
        let usual = Self {
            name: name.to_owned(),
            python_file: format!("adbc_driver_{name}/*adbc_driver_{name}.*"),
            entry_point: None,
            package: format!("adbc-driver-{name}"),
            path: None,
        };
        let extension = |file: &str| Self {
            python_file: file.to_owned(),
            entry_point: Some(format!("{name}_adbc_init")),
            package: name.to_owned(),
            ..usual.clone()
        };
        match name {
            "duckdb" => extension("_duckdb.*"),
            "chdb" => extension("chdb/_chdb.*"),
            _ => usual,
        }
    }

    /// Applies a URL's `driver=`: the path of a library or manifest, or the name of a manifest.
    pub(crate) fn chosen(self, choice: Option<&str>, base_dir: &Path) -> Self {
        match choice {
            None => self,
            Some(path) if path.contains(['/', '\\', '.']) => Self {
                path: Some(base_dir.join(path)),
                ..self
            },
            Some(name) if name == self.name => self,
            Some(name) => Self {
                entry_point: self.entry_point,
                ..Self::named(name)
            },
        }
    }

    /// Names the function that starts the driver.
    pub(crate) fn entered_by(self, function: Option<&str>) -> Self {
        Self {
            entry_point: function.map(str::to_owned).or(self.entry_point),
            ..self
        }
    }

    /// Blocks. A library is never unloaded, so each is looked for only until it is found.
    pub(super) fn load(&self) -> Result<ManagedDriver> {
        static LOADED: Mutex<BTreeMap<Driver, ManagedDriver>> = Mutex::new(BTreeMap::new());
        let loaded = || lock(&LOADED);
        if let Some(driver) = loaded().get(self) {
            return Ok(driver.clone());
        }
        let driver = match &self.path {
            Some(path) => self.load_chosen(path)?,
            None => self.search()?,
        };
        loaded().insert(self.clone(), driver.clone());
        Ok(driver)
    }

    fn load_chosen(&self, path: &Path) -> Result<ManagedDriver> {
        let path = (path.metadata())
            .and_then(|_| std::path::absolute(path))
            .map_err(|error| unloadable(path, &error.to_string()))?;
        self.load_file(&path, Python::active())
    }

    fn search(&self) -> Result<ManagedDriver> {
        let mut broken = None;
        for name in [self.name.clone(), format!("adbc_driver_{}", self.name)] {
            match self.open(Path::new(&name)) {
                Ok(driver) => return Ok(driver),
                Err(error) => broken = broken.or(self.why_broken(&error)),
            }
        }
        for python in Python::active() {
            if let Some(file) = python.find(&self.python_file) {
                return self.load_file(&file, [python]);
            }
        }
        let broken = broken.map_or(String::new(), |why| {
            format!(" (found, but unusable: {why})")
        });
        Err(Error::invalid(format!(
            "the ADBC driver {} is not installed{broken}; run `pip install {}`, or name its library with ?driver=PATH",
            self.name, self.package
        )))
    }

    /// The manager reports a manifest or library that it could not use only in the trace of its search.
    fn why_broken(&self, error: &DriverError) -> Option<String> {
        if error.status != Status::NotFound {
            return Some(error.message.clone());
        }
        let (_, trace) = error.details.as_ref()?.first()?;
        let is_telling = |line: &&str| {
            let is_absent = line.contains("Driver not found")
                || line.contains("No such file") && line.contains(&format!("{}.", self.name));
            !is_absent
        };
        let trace = String::from_utf8_lossy(trace);
        let line = trace.lines().find(is_telling)?;
        line.split(" (sqlstate").next().map(str::to_owned)
    }

    /// A Python extension refers to Python's own symbols, although its driver uses none of them.
    fn load_file(
        &self,
        file: &Path,
        pythons: impl IntoIterator<Item = Python>,
    ) -> Result<ManagedDriver> {
        let error = match self.open(file) {
            Ok(driver) => return Ok(driver),
            Err(error) => error.message,
        };
        if !["symbol: Py", "symbol: _Py", "'_Py", "'__Py"]
            .iter()
            .any(|sign| error.contains(sign))
        {
            return Err(unloadable(file, &error));
        }
        let with_python = |python: Python| {
            let shim = shim::write(&[python.library()?, file]).ok()?;
            self.open(shim.path()).ok()
        };
        pythons.into_iter().find_map(with_python).ok_or_else(|| {
            let alone = match self.name.as_str() {
                "duckdb" => "`conda install -c conda-forge libduckdb`, or ",
                _ => "",
            };
            let advice = format!(
                "it needs the shared library of its Python, which was not found or did not load; activate its environment and install libpython, or use a driver that needs no Python: {alone}`dbc install {}`",
                self.name
            );
            unloadable(file, &advice)
        })
    }

    /// Opens a file by its absolute path, or searches for a name.
    fn open(&self, what: &Path) -> Result<ManagedDriver, DriverError> {
        let open = |version| {
            ManagedDriver::load_from_name(
                what,
                self.entry_point.as_deref().map(str::as_bytes),
                version,
                LOAD_FLAG_SEARCH_USER | LOAD_FLAG_SEARCH_SYSTEM,
                Some(folders()),
            )
        };
        open(AdbcVersion::V110).or_else(|error| match error.status {
            Status::NotImplemented => open(AdbcVersion::V100),
            _ => Err(error),
        })
    }
}

/// Where the environment says that manifests and libraries are. A relative folder would let
/// whoever can write to the working directory run code here.
fn folders() -> Vec<PathBuf> {
    let listed = env::var_os("ADBC_DRIVER_PATH").unwrap_or_default();
    let of_environments =
        Python::prefixes().flat_map(|prefix| [prefix.join("etc/adbc/drivers"), prefix.join("lib")]);
    env::split_paths(&listed)
        .filter(|folder| folder.is_absolute())
        .chain(of_environments)
        .collect()
}

fn unloadable(file: &Path, why: &str) -> Error {
    Error::invalid(format!(
        "the ADBC driver {} cannot be loaded: {why}",
        file.display()
    ))
}
