//! Puts line information back into the PTX of a cubin.
//!
//! The assembler blanks the `.loc` and `.file` lines in its copy. It keeps two DWARF line tables, though, from machine
//! code to PTX lines and from machine code to source lines, and joining them on the address gives the `.loc`s back.
//! Each goes on a blank line, so PTX line numbers stay the same.

use std::collections::HashMap;
use std::path::PathBuf;

use gimli::{DebugLine, DebugLineOffset, DwLne, EndianSlice, LineInstruction, LineRow, LittleEndian, Reader};

/// NVIDIA's extension. Its first operand numbers, from 1, the row of the sequence into which later rows are inlined.
const INLINED_AT: DwLne = DwLne(0x90);

/// The label of an empty string, for `.loc`'s `function_name`.
const NO_NAME: &str = "$L__unnamed_function";

#[derive(Clone, Copy)]
struct Row {
    address: u64,
    file: u64,
    line: u64,
    inlined_at: Option<usize>,
}

struct Table {
    files: Vec<PathBuf>,
    /// One for each kernel, in the same order in both tables.
    sequences: Vec<Vec<Row>>,
}

/// `None` if the tables cannot be read or do not match; reports then give PTX lines.
pub(crate) fn restore(ptx: &str, ptx_table: &[u8], source_table: &[u8]) -> Option<String> {
    let (ptx_table, source_table) = (Table::read(ptx_table)?, Table::read(source_table)?);
    if ptx_table.sequences.len() != source_table.sequences.len() {
        return None;
    }
    let mut directives = HashMap::new();
    for (ptx_rows, source_rows) in ptx_table.sequences.iter().zip(&source_table.sequences) {
        for row in ptx_rows {
            if let Some(index) = source_rows.partition_point(|source| source.address <= row.address).checked_sub(1) {
                directives.entry(row.line as usize).or_insert_with(|| directive(source_rows, index));
            }
        }
    }

    let lines: Vec<&str> = ptx.lines().collect();
    let mut text = String::new();
    let (mut depth, mut between_statements, mut in_section) = (0, false, false);
    for (index, line) in lines.iter().map(|line| line.trim()).enumerate() {
        if line.is_empty() && depth > 0 && !in_section && between_statements {
            // What follows, up to the next blank line, had one `.loc`. Line 0 says that it is unknown.
            let run = (index + 1..lines.len()).take_while(|&next| !lines[next].trim().is_empty());
            let mut known = run.map(|next| directives.get(&(next + 1))).peekable();
            if known.peek().is_some() {
                text += known.flatten().next().map_or(".loc 1 0 0", String::as_str);
            }
        } else if !line.is_empty() {
            in_section |= line.starts_with(".section");
            let code = line.split("//").next()?.trim_end();
            depth += code.matches('{').count() as isize - code.matches('}').count() as isize;
            between_statements = code.ends_with([';', ':', '{', '}']);
        }
        text += lines[index];
        text.push('\n');
    }
    for (index, path) in source_table.files.iter().enumerate() {
        text += &format!(".file {} \"{}\"\n", index + 1, path.to_str()?.replace('\\', "\\\\").replace('"', "\\\""));
    }
    Some(text + &format!(".section .debug_str {{ {NO_NAME}: .b8 0 }}\n"))
}

/// The `.loc`s for a row, outermost call first.
fn directive(rows: &[Row], index: usize) -> String {
    let mut chain: Vec<_> =
        std::iter::successors(Some(index), |&index| rows[index].inlined_at).map(|at| rows[at]).collect();
    chain.reverse();
    let mut text = format!(".loc {} {} 0", chain[0].file, chain[0].line);
    for (caller, row) in chain.iter().zip(&chain[1..]) {
        text += &format!(
            " .loc {} {} 0, function_name {NO_NAME}, inlined_at {} {} 0",
            row.file, row.line, caller.file, caller.line
        );
    }
    text
}

impl Table {
    fn read(section: &[u8]) -> Option<Self> {
        let mut program = DebugLine::new(section, LittleEndian).program(DebugLineOffset(0), 8, None, None).ok()?;
        let header = program.header().clone();
        let string = |value| match value {
            gimli::AttributeValue::String::<EndianSlice<'_, LittleEndian>>(text) => Some(text.to_string_lossy()),
            _ => None,
        };
        let path = |file: &gimli::FileEntry<_>| {
            let directory = file.directory(&header).and_then(string).unwrap_or_default();
            Some(PathBuf::from(&*directory).join(&*string(file.path_name())?))
        };
        let files = header.file_names().iter().map(path).collect::<Option<_>>()?;

        let (mut sequences, mut rows, mut inlined_at) = (Vec::new(), Vec::new(), None);
        let (mut instructions, mut state) = (header.instructions(), LineRow::new(&header));
        while let Some(instruction) = instructions.next_instruction(&header).ok()? {
            if let LineInstruction::UnknownExtended(INLINED_AT, mut operands) = instruction {
                inlined_at = (operands.read_uleb128().ok()? as usize).checked_sub(1).filter(|&row| row < rows.len());
            } else if state.execute(instruction, &mut program).ok()? {
                if state.end_sequence() {
                    sequences.push(std::mem::take(&mut rows));
                    inlined_at = None;
                } else {
                    let line = state.line().map_or(0, |line| line.get());
                    rows.push(Row { address: state.address(), file: state.file_index(), line, inlined_at });
                }
                state.reset(&header);
            }
        }
        Some(Self { files, sequences })
    }
}
