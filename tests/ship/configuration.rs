//! The examples in config/, and the JSON Schema.

use serde_json::Value;

use crate::common::rowdrift;
use crate::support::outcome;

const REGENERATE: &str = "run `cargo run -- schema > config/rowdrift.schema.json`";

fn schema() -> Value {
    serde_json::from_slice(&rowdrift().arg("schema").output().unwrap().stdout).unwrap()
}

#[test]
fn every_example_is_valid_without_a_warning() {
    let mut examples: Vec<_> = std::fs::read_dir("config")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    examples.retain(|path| path.extension().is_some_and(|end| end == "yaml"));
    if !cfg!(feature = "lake") {
        examples.retain(|path| !std::fs::read_to_string(path).unwrap().contains("\naudits:"));
    }
    assert!(examples.len() >= 5);
    for example in examples {
        let mut command = rowdrift();
        command.args(["validate", "-c"]).arg(&example);
        for secret in [
            "SHOP_PASSWORD",
            "WAREHOUSE_PASSWORD",
            "ROWDRIFT_TOKEN",
            "PD_KEY",
        ] {
            command.env(secret, "secret");
        }
        command.env("SLACK_WEBHOOK", "http://127.0.0.1:1/");
        let (status, _, warnings) = outcome(command.output().unwrap());
        assert_eq!((status, warnings.as_str()), (0, ""), "{example:?}");
    }
}

#[test]
fn the_committed_schema_is_the_generated_one() {
    let committed = std::fs::read("config/rowdrift.schema.json").unwrap();
    let mut committed: Value = serde_json::from_slice(&committed).unwrap();
    let generated = schema();
    // The committed one has the default features, which add whole sections.
    if !cfg!(feature = "lake") {
        for part in ["properties", "definitions"] {
            let entries = committed[part].as_object_mut().unwrap();
            entries.retain(|name, _| generated[part].get(name).is_some());
        }
    }
    assert!(committed == generated, "{REGENERATE}");
}

#[test]
fn each_section_of_the_schema_describes_its_keys_and_refuses_others() {
    let schema = schema();
    let definitions = schema["definitions"].as_object().unwrap().values();
    let sections: Vec<&Value> = definitions
        .chain([&schema])
        .filter(|section| section["properties"].is_object())
        .collect();
    assert!(sections.len() >= 9);
    for section in sections {
        assert_eq!(section["additionalProperties"], false, "{section}");
        for (key, about) in section["properties"].as_object().unwrap() {
            assert!(about["description"].is_string(), "{key} has no description");
        }
    }
}
