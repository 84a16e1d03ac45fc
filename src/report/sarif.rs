//! SARIF 2.1.0, as GitHub's code scanning wants it.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::text::body;
use crate::base::text::{encode, printable};
use crate::finding::{Finding, Report};
use crate::rules;

const MOST_RESULTS: usize = 25_000;

/// A file inside a wheel or an image is none of the repository's, so every result points at `anchor`.
pub fn render(report: &Report, anchor: &str) -> Result<String> {
    let rules = rules::ALL.iter().map(|rule| {
        json!({
            "id": rule.name,
            "shortDescription": { "text": rule.summary() },
            "fullDescription": { "text": rule.summary() },
            "help": { "text": rule.text, "markdown": rule.text },
        })
    });
    let uri = percent_encode(anchor);
    let notifications = super::remarks::unchecked(report, super::remarks::Extent::Full)
        .into_iter()
        .map(|text| json!({ "level": "note", "message": message(&format!("unchecked: {text}")) }));
    super::json::plain(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "layoutlint", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>() } },
            "invocations": [{ "executionSuccessful": true, "toolExecutionNotifications": notifications.collect::<Value>() }],
            "results": results(&report.findings, &uri),
        }],
    }))
}

/// In SARIF's plain text, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    let lines: Vec<String> = text
        .split('\n')
        .map(|line| printable(line).into_owned())
        .collect();
    json!({ "text": lines.join("\n").replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}") })
}

/// Code scanning knows an alert by its rule, its file and `primaryLocationLineHash`. Left to itself, the uploader would
/// give every result the hash of the anchor's first line; one that is given, it keeps.
fn results(findings: &[Finding], uri: &str) -> Vec<Value> {
    // Findings that differ only in a version number or a build share a fingerprint. The uploader counts equal lines so too.
    let mut seen = HashMap::<&str, usize>::new();
    let mut results = Vec::new();
    for finding in findings.iter().take(MOST_RESULTS) {
        let occurrence = seen.entry(&finding.fingerprint).or_default();
        *occurrence += 1;
        results.push(result(
            finding,
            uri,
            &format!("{}:{occurrence}", finding.fingerprint),
        ));
    }
    results
}

fn result(finding: &Finding, uri: &str, alert: &str) -> Value {
    json!({
        "ruleId": finding.rule,
        "ruleIndex": rules::ALL.iter().position(|rule| rule.name == finding.rule),
        "level": finding.severity.to_string(),
        "message": message(&body(finding)),
        "locations": [{
            "physicalLocation": {
                "artifactLocation": { "uri": uri },
                "region": { "startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1 },
            },
            "logicalLocations": [{ "fullyQualifiedName": printable(&finding.path), "kind": "module" }],
        }],
        "partialFingerprints": { "primaryLocationLineHash": alert, "layoutlint/v1": finding.fingerprint },
    })
}

fn percent_encode(path: &str) -> String {
    let mut uri = String::new();
    for byte in encode(path) {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(char::from(byte));
        } else {
            uri += &format!("%{byte:02X}");
        }
    }
    uri
}
