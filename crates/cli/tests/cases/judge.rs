//! Holds a JSON report to a case's markers.

use std::path::Path;

use serde_json::Value;

use crate::case::{Case, Expectation, Marker, Variant};

/// A fault that is reported more often than this is buried.
const MOST_REPORTS: usize = 4;

/// Everything that is wrong with the report.
pub fn complaints(case: &Case, variant: Variant, report: &Value) -> Vec<String> {
    let markers: Vec<_> =
        case.markers.iter().filter(|marker| variant == Variant::AsWritten || marker.is_note()).collect();
    let items: Vec<_> = list(&report["findings"]).iter().chain(list(&report["unsupported"])).collect();
    let mut complaints = Vec::new();

    for item in &items {
        if !markers.iter().any(|marker| !matches!(marker.expects, Expectation::Label) && fits(case, marker, item)) {
            let place = &item["locations"][0];
            complaints.push(format!(
                "unmarked {} {} at {}:{}: {}",
                item["severity"], item["rule"], place["file"], place["line"], item["message"]
            ));
        }
    }
    if variant == Variant::Fixed {
        return complaints;
    }
    for marker in &markers {
        let alternatives = markers.iter().filter(|other| match (&marker.expects, &other.expects) {
            (Expectation::Somewhere { rule }, Expectation::Somewhere { rule: same }) => rule == same,
            _ => std::ptr::eq(*marker, **other),
        });
        let reports = items.iter().filter(|item| alternatives.clone().any(|marker| fits(case, marker, item))).count();
        match (&marker.expects, reports) {
            (_, 0) => complaints.push(format!("nothing fits the marker on line {}", marker.line)),
            (Expectation::Somewhere { rule }, _) if reports > MOST_REPORTS => {
                complaints.push(format!("{rule} is reported {reports} times"));
            }
            _ => {}
        }
    }
    complaints
}

/// The status that the markers call for.
pub fn expected_status(case: &Case, variant: Variant) -> i32 {
    let status = |marker: &Marker| match marker.expects {
        Expectation::Unsupported => 2,
        Expectation::Label => 0,
        _ => i32::from(!marker.is_note()),
    };
    if variant == Variant::Fixed { 0 } else { case.markers.iter().map(status).max().unwrap_or(0) }
}

/// `item` is a finding or an unsupported feature.
fn fits(case: &Case, marker: &Marker, item: &Value) -> bool {
    let is_here = |place: &Value| {
        place["line"] == marker.line
            && place["file"].as_str().map(|file| Path::new(file).file_name()) == Some(case.path.file_name())
    };
    let says = |text: &Value| text.as_str().is_some_and(|text| text.contains(&marker.text));
    let kind_fits = match &marker.expects {
        Expectation::Label => {
            return list(&item["locations"]).iter().any(|place| is_here(place) && says(&place["label"]));
        }
        Expectation::Finding { severity, rule } => item["rule"] == **rule && item["severity"] == **severity,
        Expectation::Somewhere { rule } => item["rule"] == **rule && item["severity"] != "note",
        Expectation::Unsupported => item["rule"].is_null(),
    };
    let first = &item["locations"][0];
    let mut texts = [&item["message"], &item["help"], &first["label"]].into_iter().chain(list(&item["notes"]));
    kind_fits && is_here(first) && texts.any(says)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
