//! Printing and then parsing gives the same module.

use std::fs;

use warpcheck_ptx::{Module, parse};

use crate::{SAMPLES, kernel, load};

#[track_caller]
pub fn check(module: &Module) {
    let printed = module.to_string();
    let (again, errors) = parse(&printed);
    assert_eq!(errors, [], "{printed}");
    assert!(again.without_spans() == module.clone().without_spans(), "printing changed the module:\n{printed}");
}

#[test]
fn corpus() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/corpus");
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "ptx"));
    assert!(paths.len() >= 26);
    for path in paths {
        check(&load(&fs::read_to_string(path).unwrap()));
    }
}

#[test]
fn a_call_names_a_vector_register_as_ptxas_requires() {
    assert!(load(SAMPLES[0]).to_string().contains("call (v0), swap, (v1);"));
}

#[test]
fn rare_constructs() {
    for text in SAMPLES {
        check(&load(text));
    }
    check(&load(&kernel(
        "{ .extern .func f(.param .b32 x); call f, (1); } { .extern .func f(.param .b32 x); call f, (2); }",
    )));
    check(&load(&(kernel("") + ".extern .global .u64 a; .global .u64 b = a; .visible .global .u64 a = b;")));
}
