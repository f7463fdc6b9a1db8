//! Keeps `docs/rules.md` in step with the rules.

use std::{env, fs};

use warpcheck_report::Rule;

const PREAMBLE: &str = "\
# Rules

<!-- Generated from crates/report/src/rule.rs by `BLESS=1 cargo test -p warpcheck-report --test manual`. -->

| Severity | Meaning | Exit status |
|---|---|---|
| error | It happened, or must. | 1 |
| warning | The code breaks the rules of PTX or of inline asm, and the present result is luck. | 1 |
| note | Speed, or a hazard that cannot be decided or that the program may handle. | unchanged |

`--allow RULE` leaves a rule out, and `--deny RULE` makes its notes and warnings errors.
[Configuration](configuration.md) has finer ways.
";

#[test]
fn the_page_of_rules_is_current() {
    let mut page = PREAMBLE.to_owned();
    for rule in Rule::ALL {
        page += &format!("\n## `{rule}`\n\n{}\n", rule.documentation().collect::<Vec<_>>().join("\n"));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rules.md");
    if env::var_os("BLESS").is_some() {
        fs::write(path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "docs/rules.md is out of date; BLESS=1 rewrites it");
}
