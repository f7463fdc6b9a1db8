//! GitHub Actions' workflow commands, which annotate the lines of a pull request.

use super::Sources;
use super::text::inert;
use crate::{Finding, Location, Severity, Unsupported};

pub fn finding(finding: &Finding, sources: &Sources) -> String {
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let labelled = finding.locations.iter().filter(|location| !location.label.is_empty());
    let mut lines = vec![finding.message.clone()];
    lines.extend(labelled.map(|location| format!("{}: {}", sources.describe(location), location.label)));
    lines.extend(finding.remarks());
    command(level, finding.rule.name(), finding.locations.first(), &lines.join("\n"), sources)
}

pub fn unsupported(unsupported: &Unsupported, sources: &Sources) -> String {
    command("error", "cannot check", unsupported.locations.first(), &unsupported.message, sources)
}

fn command(level: &str, title: &str, place: Option<&Location>, message: &str, sources: &Sources) -> String {
    let mut properties = format!("title=warpcheck ({title})");
    if let Some(Location { file: Some(file), line, column, .. }) = place {
        properties += &format!(",file={}", escape(&sources.shorten(file)).replace(':', "%3A").replace(',', "%2C"));
        properties.extend(line.map(|line| format!(",line={line}")));
        properties.extend(column.map(|column| format!(",col={column}")));
    }
    format!("::{level} {properties}::{}\n", escape(message))
}

/// A line break would let the user's text start a command of its own.
fn escape(text: &str) -> String {
    text.replace('%', "%25").lines().map(inert).collect::<Vec<_>>().join("%0A")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rule;

    #[test]
    fn a_finding_is_one_command_whatever_its_text() {
        let place = Location::spanning("/repo/a,b:\n::c.cu", "\n x", 2..3);
        let fault = Finding::new(Rule::Leak, Severity::Note, "%r1\r\n::error::").at([place], "here").help("free it");
        assert_eq!(
            finding(&fault, &Sources::new("/repo".into())),
            "::notice title=warpcheck (leak),file=a%2Cb%3A%0A%3A%3Ac.cu,line=2,col=2\
             ::%25r1%0A::error::%0Aa,b:%0A::c.cu:2: here%0Ahelp: free it\n"
        );
    }
}
