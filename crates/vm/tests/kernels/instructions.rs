//! Generates `docs/instructions.md`.

use std::{env, fs};

use warpcheck_ptx::Opcode;
use warpcheck_vm::{Support, support};

const PREAMBLE: &str = "\
# Instructions

<!-- Generated from the instruction table and the executor by `BLESS=1 cargo test -p warpcheck-vm instructions`. -->

warpcheck parses and lints every instruction on this page. It executes the forms that an H100 (sm_90a) has. A kernel that
reaches any other form, such as a conversion to a Blackwell type, ends the run with exit status 2, the instruction's
name and its line.

[arithmetic.md](arithmetic.md) and [textures.md](textures.md) give the results and the limits of those families. The
simulated machine has one GPU, so a `multimem` instruction works on one copy, at an ordinary global address.
";

#[test]
fn the_page_is_up_to_date() {
    let mut opcodes: Vec<_> = Opcode::ALL.iter().copied().filter(|&opcode| opcode != Opcode::Unknown).collect();
    opcodes.sort_by_key(|opcode| opcode.name());
    let mut page = PREAMBLE.to_owned();
    for (group, heading) in [
        (Support::Refused, "Not executed"),
        (Support::NoEffect, "Accepted, with no effect"),
        (Support::Executes, "Executed"),
    ] {
        page += &format!("\n## {heading}\n\n| Instruction | Since | What it does on a GPU |\n|---|---|---|\n");
        for opcode in opcodes.iter().filter(|&&opcode| support(opcode) == group) {
            let summary = opcode.description().trim().split(". ").next().unwrap().trim_end_matches('.');
            page += &format!(
                "| `{}` | sm_{} | {} |\n",
                opcode.name(),
                opcode.since().architecture.sm.max(10),
                summary.replace('|', "\\|")
            );
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/instructions.md");
    if env::var_os("BLESS").is_some() {
        fs::write(path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "docs/instructions.md is out of date; BLESS=1 rewrites it");
}

#[test]
fn only_what_an_h100_lacks_is_refused() {
    for opcode in Opcode::ALL.iter().copied().filter(|&opcode| opcode != Opcode::Unknown) {
        assert_eq!(support(opcode) == Support::Refused, opcode.since().architecture.sm > 90, "{}", opcode.name());
    }
}
