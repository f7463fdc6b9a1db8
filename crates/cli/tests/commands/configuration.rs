//! `warpcheck.toml`, comments, baselines and the formats for CI, on a kernel that overruns its buffer.

use std::fs::{self, File};

use serde_json::Value;

use crate::support::{Finished, Project, finish, input};

const STORE: &str = "st.global.f32 [%py], %y;";
const LAUNCH: &str = "--kernel axpy --block 2 --arg 2 --arg 1 --arg f32[2]:0 --arg f32[1]:0";

/// Its only fault is the store.
fn project() -> Project {
    let text = fs::read_to_string(input("axpy.ptx")).unwrap().replace("ld.global.f32 %y, [%py]", "mov.f32 %y, %x");
    Project::with([("src/axpy.ptx", &*text)])
}

fn launch(project: &Project, options: &str) -> Finished {
    project.call(&format!("launch src/axpy.ptx {LAUNCH} {options}"))
}

#[test]
fn the_nearest_file_applies_and_the_command_line_wins() {
    let project = project();
    project.write("warpcheck.toml", "\u{feff}version = 1\r\nallow = [\"out-of-bounds\"] # café");
    launch(&project, "").expect(0, "no findings");
    finish(project.command(&format!("launch axpy.ptx {LAUNCH}")).current_dir(project.path("src"))).expect(0, "");
    for options in ["--no-config", "--deny out-of-bounds", "--checks out-of-bounds"] {
        launch(&project, options).expect(1, "1 error");
    }
    project.write("other.toml", "version = 1\nallow = [\"out-of-bound\"]");
    launch(&project, "--config other.toml").expect(2, "cannot read \"other.toml\"").expect(2, "line 2");
}

#[test]
fn rules_can_be_allowed_by_path() {
    let project = project();
    for (keys, status) in [
        ("exclude = ['src']", 0),
        ("exclude = ['*.ptx']", 1),
        ("allow-in = {'**/*.ptx' = ['out-of-bounds']}", 0),
        ("allow-in = {'**/*.ptx' = ['leak']}", 1),
        ("exclude = ['[']", 2),
    ] {
        project.write("warpcheck.toml", &format!("version = 1\n{keys}"));
        launch(&project, "").expect(status, ["(1 suppressed)", "1 error", "the pattern \"[\""][status as usize]);
    }
}

#[test]
fn a_comment_allows_a_finding() {
    let project = project();
    project.replace("src/axpy.ptx", STORE, &format!("{STORE} // warpcheck: allow(out-of-bound)"));
    launch(&project, "").expect(1, "no rule has that name");
    project.replace("src/axpy.ptx", "out-of-bound", "out-of-bounds");
    launch(&project, "").expect(0, "no findings in 1 launch (1 suppressed)\n");
}

#[test]
fn a_baseline_fails_only_new_findings() {
    let project = project();
    launch(&project, "--baseline known.json").expect(2, "cannot read the baseline");
    launch(&project, "--write-baseline known.json").expect(0, "1 error");
    let known = project.read("known.json");
    assert!(known.contains("\"src/axpy.ptx\"") && known.contains(STORE), "{known}");

    project.write("warpcheck.toml", "version = 1\nbaselines = ['known.json']");
    project.replace("src/axpy.ptx", ".version", "\n\n.version");
    launch(&project, "").expect(0, "(1 suppressed)");
    launch(&project, "--write-baseline known.json").expect(0, "1 error");
    project.replace("src/axpy.ptx", STORE, &format!("{STORE}\nst.global.f32 [%px+8], %y;"));
    launch(&project, "").expect(1, "[%px+8]").expect(1, "1 error in 1 launch (1 suppressed)");

    launch(&project, "--write-baseline warpcheck.toml").expect(2, "is not overwritten");
    project.replace("src/axpy.ptx", "fma.rn", "fmma.rn");
    launch(&project, "--write-baseline known.json").expect(2, "no baseline was written");
    assert_eq!(project.read("known.json"), known);
}

#[test]
fn each_format_names_the_line() {
    let project = project();
    launch(&project, "--format github").expect(1, "::error title=warpcheck (out-of-bounds),file=src/axpy.ptx,line=24,");
    launch(&project, "--format sarif --output report.sarif").expect(1, "");
    let document: Value = serde_json::from_str(&project.read("report.sarif")).unwrap();
    let place = &document["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert!(place["artifactLocation"]["uri"] == "src/axpy.ptx" && place["region"]["startLine"] == 24, "{document}");
}

#[test]
fn a_report_shares_a_redirected_stream_with_the_program() {
    let project = project();
    let mut command = project.command("run --output /dev/stdout echo first");
    finish(command.stdout(File::create(project.path("log")).unwrap())).expect(0, "");
    assert_eq!(project.read("log"), "first\nwarpcheck: no findings in 0 launches\n");
}
