//! The settings in a catalog's URL.

use crate::lake::storage::PARAMETERS;
use crate::lake::{Endpoint, Properties};
use crate::model::{Error, Result, unknown_parameter};
use crate::secret::Secret;

pub(super) struct Parameters(pub Properties);

impl Parameters {
    /// Takes the `known` names and those of the stores, also as Iceberg's clients spell them.
    pub(super) fn new(endpoint: &Endpoint, known: &[&str]) -> Result<Self> {
        let known = [known, &PARAMETERS].concat();
        let mut parameters = Properties::new();
        for (name, value) in &endpoint.parameters {
            let name = name.trim_start_matches("s3.").trim_start_matches("rest.");
            let name = name.trim_end_matches("-enabled").replace('-', "_");
            if !known.contains(&name.as_str()) {
                return Err(unknown_parameter("the catalog's URL", &name, &known));
            }
            parameters.insert(name, value.clone());
        }
        Ok(Self(parameters))
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(Secret::expose)
    }

    pub(super) fn flag(&self, name: &str) -> Result<Option<bool>> {
        let parse = |text: &str| text.to_lowercase().parse();
        let flag = self.get(name).map(parse).transpose();
        flag.map_err(|_| Error::invalid(format!("the parameter {name} must be true or false")))
    }
}
