//! Prints one line for each finding in the files that are named, for surveying a body of code with no compiler.

use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    for path in std::env::args_os().skip(1).map(PathBuf::from) {
        let text = String::from_utf8_lossy(&std::fs::read(&path)?).into_owned();
        for finding in warpcheck_asm::check(&path, &text) {
            let (place, severity, rule) = (&finding.locations[0], finding.severity, finding.rule);
            println!(
                "{}:{}: {severity:?}[{rule}]: {}; {}",
                path.display(),
                place.line.unwrap_or(0),
                finding.message,
                place.label
            );
        }
    }
    Ok(())
}
