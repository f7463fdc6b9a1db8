//! SARIF 2.1.0, which code-scanning services and editors read.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::text::underlined;
use super::{Report, Sources, json};
use crate::{Edit, Finding, Location, Rule, Unsupported};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn render(report: &Report) -> String {
    let (findings, sources) = (report.entries().iter().map(|entry| &entry.finding), report.sources());
    let rules = Rule::ALL.iter().filter(|&&rule| findings.clone().any(|finding| finding.rule == rule));
    let notifications = report.unsupported().iter().map(|unsupported| notification(unsupported, sources));
    json::pretty(&json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "warpcheck",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.map(|&rule| descriptor(rule)).collect::<Value>(),
            }},
            "columnKind": "unicodeCodePoints",
            "invocations": [{
                "executionSuccessful": report.unsupported().is_empty(),
                "toolExecutionNotifications": notifications.collect::<Value>(),
            }],
            "results": findings.clone().map(|finding| result(finding, sources)).collect::<Value>(),
        }],
    }))
}

fn descriptor(rule: Rule) -> Value {
    let summary = rule.documentation().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
    let whole = rule.documentation().collect::<Vec<_>>().join("\n");
    json!({
        "id": rule.name(),
        "shortDescription": {"text": summary},
        "fullDescription": {"text": summary},
        "help": {"text": whole, "markdown": whole},
    })
}

fn result(finding: &Finding, sources: &Sources) -> Value {
    let lines: Vec<_> = [finding.message.clone()].into_iter().chain(finding.remarks()).collect();
    let mut places = finding.locations.iter().enumerate().map(|(id, place)| location(id, place, sources));
    let mut result = json!({
        "ruleId": finding.rule.name(),
        "level": finding.severity,
        "message": message(&lines.join("\n")),
        "locations": places.by_ref().take(1).collect::<Value>(),
        "relatedLocations": places.collect::<Value>(),
        "occurrenceCount": finding.count.max(1),
    });
    if let Some(changes) = changes(&finding.edits, sources) {
        result["fixes"] = json!([{"description": message(&finding.help), "artifactChanges": changes}]);
    }
    result
}

fn notification(unsupported: &Unsupported, sources: &Sources) -> Value {
    let places = unsupported.locations.iter().enumerate().map(|(id, place)| location(id, place, sources));
    json!({"level": "error", "message": message(&unsupported.message), "locations": places.collect::<Value>()})
}

/// The `id` keeps apart two equal frames of a recursion, which the schema would refuse.
fn location(id: usize, place: &Location, sources: &Sources) -> Value {
    let mut location = json!({"id": id});
    if !place.label.is_empty() {
        location["message"] = message(&place.label);
    }
    if let Some(function) = &place.function {
        location["logicalLocations"] = json!([{"fullyQualifiedName": function, "kind": "function"}]);
    }
    let Some(file) = &place.file else { return location };
    let physical = &mut location["physicalLocation"];
    physical["artifactLocation"] = artifact(file, sources);
    if let Some(line) = place.line.filter(|&line| line > 0) {
        physical["region"]["startLine"] = line.into();
        if let Some(text) = sources.line_at(place) {
            let span = underlined(&text, place);
            for (name, offset) in [("startColumn", span.start), ("endColumn", span.end)] {
                physical["region"][name] = (text[..offset].chars().count() + 1).into();
            }
        }
    }
    location
}

/// One for each file. `None` if there is no edit, or if one cannot be placed.
fn changes(edits: &[Edit], sources: &Sources) -> Option<Vec<Value>> {
    let replacement = |edit: &Edit| {
        let source = sources.get(&edit.file)?;
        let (start, end) = (source.position(edit.range.start)?, source.position(edit.range.end)?);
        Some(json!({
            "deletedRegion": {"startLine": start.0, "startColumn": start.1, "endLine": end.0, "endColumn": end.1},
            "insertedContent": {"text": edit.replacement},
        }))
    };
    let mut edits: Vec<_> = edits.iter().collect();
    edits.sort_by_key(|edit| (&edit.file, edit.range.start));
    let change = |edits: &[&Edit]| {
        let replacements = edits.iter().copied().map(replacement).collect::<Option<Value>>()?;
        Some(json!({"artifactLocation": artifact(&edits[0].file, sources), "replacements": replacements}))
    };
    edits.chunk_by(|a, b| a.file == b.file).map(change).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

fn artifact(file: &str, sources: &Sources) -> Value {
    match utf8_percent_encode(&sources.shorten(file), ESCAPED_IN_URI).to_string() {
        path if path.starts_with('/') => json!({"uri": format!("file://{path}")}),
        path => json!({"uri": path, "uriBaseId": "%SRCROOT%"}),
    }
}

/// In a message, `{0}` is a placeholder and `[a](b)` is a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use super::*;
    use crate::output::{Policy, Suppressions};
    use crate::{Message, Severity};

    /// `.ci/run` holds the same file to SARIF's schema.
    #[test]
    fn a_report_with_every_part_matches_the_validated_file() {
        let mut report = Report::new(Policy::default(), Suppressions::default(), Sources::new("/project".into()));
        let (file, text) = ("/project/src/mon café.cu", "// é\n/* é */ asm(\"{ st.shared [%0], 0; }\" :: \"l\"(p));\n");
        report.sources().insert(file, text.into());
        let at = text.find("\"l\"").unwrap();
        let frame = Location { function: Some("walk+0x4c".into()), ..Location::default() };
        let header = Location { file: Some("/usr/include/a.h".into()), line: Some(0), ..Location::default() };
        let finding = Finding::error(Rule::AddressSpace, "generic pointer in `{ st.shared }`")
            .at([Location::spanning(file, text, at..at + 3), frame.clone(), frame, header.clone()], "bound here")
            .help("convert it")
            .edit(file, at + 4..at + 4, "offset_of ")
            .edit(file, at + 1..at + 2, "r");
        report.receive(Message::Finding(finding));
        report.receive(Message::Finding(Finding::new(Rule::Leak, Severity::Note, "a block is left")));
        report.receive(Message::Unsupported(Unsupported { message: "`tcgen05`".into(), locations: vec![header] }));

        let document = render(&report).replace(env!("CARGO_PKG_VERSION"), "0.0.0");
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/example.sarif");
        if env::var_os("BLESS").is_some() {
            fs::write(path, &document).unwrap();
        }
        assert!(fs::read_to_string(path).unwrap() == document, "{path} is out of date; BLESS=1 rewrites it");
        let result = &serde_json::from_str::<Value>(&document).unwrap()["runs"][0]["results"][0];
        let place = json!({
            "artifactLocation": {"uri": "src/mon%20caf%C3%A9.cu", "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": 2, "startColumn": 41, "endColumn": 44},
        });
        assert_eq!(result["locations"][0]["physicalLocation"], place);
        assert_eq!(result["fixes"][0]["artifactChanges"][0]["replacements"][0]["deletedRegion"]["startColumn"], 42);
    }
}
