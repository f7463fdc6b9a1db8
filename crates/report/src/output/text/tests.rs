use std::fs;
use std::path::Path;

use super::*;
use crate::Rule;

const SOURCE: &str = "__global__ void fill(int *p) { // café\n\t__shared__ int tile[32];\n\ttile[32] = *p;\n}\n";

const EXPECTED: &str = "\
error[out-of-bounds]: store past the end of `tile`
 --> fill.cu:3:2
  |
1 | __global__ void fill(int *p) { // café
  | ------------------------------ launched as this
2 |     __shared__ int tile[32];
  |                    ---- declared here
3 |     tile[32] = *p;
  |     ^^^^^^^^^^^^^ offset 128
  |
  = note: in fill(int*)
  = help: check the index

";

fn place(file: &Path, line: u32, column: Option<u32>) -> Location {
    Location {
        file: Some(file.to_str().unwrap().into()),
        line: Some(line),
        column,
        ptx_line: Some(39),
        instruction: Some("st.shared.u32 \t[%r1], %r2;".into()),
        ..Location::default()
    }
}

fn overrun(locations: impl IntoIterator<Item = Location>) -> Finding {
    let finding = Finding::error(Rule::OutOfBounds, "store past the end of `tile`").help("check the index");
    Finding { kernel: Some("fill(int*)".into()), ..finding.at(locations, "offset 128") }
}

fn plain(sources: &Sources, finding: &Finding) -> String {
    Renderer { colour: false, sources }.finding(finding)
}

fn render(source: &[u8]) -> String {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("fill.cu");
    fs::write(&file, source).unwrap();
    let finding = overrun([place(&file, 3, Some(2))]).at([place(&file, 1, None)], "launched as this");
    plain(&Sources::new(directory.path().into()), &finding)
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let utf16: Vec<u8> = format!("\u{feff}{SOURCE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for source in [SOURCE, &SOURCE.replace('\n', "\r\n"), &format!("\u{feff}{SOURCE}"), SOURCE.trim_end()] {
        assert_eq!(render(source.as_bytes()), EXPECTED);
    }
    assert_eq!(render(&utf16), EXPECTED);
    let latin1: Vec<u8> = SOURCE.chars().map(|c| c as u8).collect();
    assert_eq!(render(&latin1), EXPECTED.replace('é', "\u{fffd}"));
}

#[test]
fn the_instruction_stands_in_for_a_line_that_cannot_be_read() {
    for file in ["/no/such/fill.cu", "/dev/zero"] {
        let text = plain(&Sources::default(), &overrun([place(Path::new(file), 3, Some(2))]));
        assert!(text.contains(&format!("--> {file}:3, in its PTX:39:1")), "{text}");
        assert!(text.contains("39 | st.shared.u32 [%r1], %r2;"), "{text}");
    }
    assert!(render(b"// The file has become shorter.\n").contains("39 | st.shared.u32"));
}

#[test]
fn host_code_without_lines_is_named() {
    let frame = Location { function: Some("main+0x4c".into()), ..Location::default() };
    assert!(plain(&Sources::default(), &overrun([frame])).contains("= note: offset 128: main+0x4c\n"));
}

#[test]
fn control_characters_are_shown_not_obeyed() {
    let hostile = "\u{1b}[2J\u{9b}\u{7}\r\u{202e}x";
    let sources = Sources::default();
    sources.insert(hostile, hostile.into());
    let frame = Location { function: Some(hostile.into()), ..Location::default() };
    let finding = Finding::error(Rule::Trap, hostile).at([place(Path::new(hostile), 1, None)], hostile);
    let finding = Finding { kernel: Some(hostile.into()), ..finding.at([frame], hostile).note(hostile).help(hostile) };
    let text = plain(&sources, &finding);
    assert!(text.chars().all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic()), "{text:?}");
    assert_eq!(text.matches("[2J").count(), 8, "{text}");
}

#[test]
fn an_exact_range_is_underlined_up_to_the_end_of_its_line() {
    let sources = Sources::default();
    sources.insert("fill.cu", SOURCE.into());
    let start = SOURCE.find("32] =").unwrap();
    for (length, marks) in [(2, "^^"), (11, "^^^^^^^^^")] {
        let text = plain(&sources, &overrun([Location::spanning("fill.cu", SOURCE, start..start + length)]));
        assert!(text.contains(&format!("3 |     tile[32] = *p;\n  |          {marks} offset 128\n")), "{text}");
    }
}

#[test]
fn a_long_asm_is_shown_whole_with_its_instruction_and_array_marked() {
    let source = "\
void other() {
    __shared__ int tile[8];
}
void fill(int *p) {
    __shared__ int big_tile[4], tile[32];
    asm(\"ld.shared.u32 %0, [%1];\"
        \"st.shared.u32 [%1], %0;\"
        : \"=r\"(v)
        : \"l\"(tile)
        : \"memory\");
}";
    let expected = "\
error[out-of-bounds]: store past the end of `tile`
  --> a.cu:7:10
   |
 5 |     __shared__ int big_tile[4], tile[32];
   |                                 ---- declared here
 6 |     asm(\"ld.shared.u32 %0, [%1];\"
 7 |         \"st.shared.u32 [%1], %0;\"
   |          ^^^^^^^^^^^^^^^^^^^^^^ offset 128
 8 |         : \"=r\"(v)
 9 |         : \"l\"(tile)
10 |         : \"memory\");
";
    let sources = Sources::default();
    sources.insert("a.cu", source.into());
    let text = plain(&sources, &overrun([place(Path::new("a.cu"), 10, Some(5))]));
    assert!(text.starts_with(expected), "{text}");

    // With two candidates, neither is marked.
    sources.insert("a.cu", source.replace("ld.shared", "st.shared").replace("[32];", "[32];\n}"));
    let text = plain(&sources, &overrun([place(Path::new("a.cu"), 11, Some(5))]));
    assert!(text.contains("--> a.cu:11:9") && !text.contains("declared here"), "{text}");
}
