//! Uses the source text to point more closely than line information can. Where the text leaves a doubt, nothing changes.

use crate::output::Sources;
use crate::output::source::Source;
use crate::output::syntax::{split, statement};
use crate::{Finding, Location};

/// A longer statement is not quoted whole.
const MOST_LINES: usize = 8;

/// The finding's own, and then the declaration of a variable that it names.
pub fn locations(finding: &Finding, sources: &Sources) -> Vec<Location> {
    let narrowed = |place: &Location| in_asm(place, sources).unwrap_or_else(|| place.clone());
    finding.locations.iter().map(narrowed).chain(declaration(finding, sources)).collect()
}

/// The lines of the statement, with their numbers.
pub fn rest_of_statement(place: &Location, sources: &Sources) -> Vec<(u32, String)> {
    let lines = || {
        let source = sources.get(place.file.as_ref()?)?;
        let numbers = statement(&source, place.line?);
        numbers.map(|number| Some((number, source.line(number)?.into()))).collect::<Option<Vec<_>>>()
    };
    lines().filter(|lines| lines.len() <= MOST_LINES).unwrap_or_default()
}

/// The part of an `asm` statement that an instruction came from. nvcc gives them all the statement's last line.
fn in_asm(place: &Location, sources: &Sources) -> Option<Location> {
    let mut words = place.instruction.as_ref().filter(|_| place.length.is_none())?.split([' ', '\t', ';']);
    let mnemonic = words.find(|word| !word.is_empty() && !word.starts_with('@'))?;
    let source = sources.get(place.file.as_ref()?)?;
    let lines = statement(&source, place.line?).filter_map(|number| Some((number, source.line(number)?)));
    let starts_asm = |text| ["asm", "__asm__"].iter().any(|word| whole_words(&split(text).0, word).next().is_some());
    let lines: Vec<_> = lines.skip_while(|&(_, text)| !starts_asm(text)).collect();
    let is_quoted = |text: &str, at: usize| text[..at].matches('"').count() % 2 == 1;
    let mut in_template = lines.iter().flat_map(|&(number, text)| {
        let length = move |at: usize| text[at..].split([';', '"', '\\']).next().unwrap_or("").trim_end().len();
        whole_words(text, mnemonic).filter(move |&at| is_quoted(text, at)).map(move |at| (number, at, length(at)))
    });
    // A conversion of the compiler's own makes a pointer for a 64-bit operand.
    let wide_operands = lines
        .iter()
        .filter(|_| mnemonic.starts_with("cvta"))
        .flat_map(|&(number, text)| text.match_indices("\"l\"").map(move |(at, letter)| (number, at, letter.len())));
    let (number, at, length) = match in_template.next() {
        Some(found) => Some(found).filter(|_| in_template.next().is_none())?,
        None => only(wide_operands)?,
    };
    Some(Location { line: Some(number), column: Some(at as u32 + 1), length: Some(length as u32), ..place.clone() })
}

/// PTX has a variable's name, but not its line.
fn declaration(finding: &Finding, sources: &Sources) -> Option<Location> {
    let first = finding.locations.first()?;
    let source = sources.get(first.file.as_ref()?)?;
    let texts = [&finding.message, &first.label].into_iter().chain(&finding.notes);
    let mut names = texts.flat_map(|text| text.split('`').skip(1).step_by(2));
    let (name, (line, at)) = names.find_map(|name| Some((name, declared(name, &source, first.line?)?)))?;
    let (column, length) = (Some(at as u32 + 1), Some(name.len() as u32));
    let place = Location { file: first.file.clone(), line: Some(line), column, length, ..Location::default() };
    finding
        .locations
        .iter()
        .all(|it| it.line != place.line)
        .then(|| Location { label: "declared here".into(), ..place })
}

/// The line and offset of the one declaration above `used` in its function, or else in the whole file.
fn declared(name: &str, source: &Source, used: u32) -> Option<(u32, usize)> {
    let on_line = |(number, text): (u32, &str)| {
        let code = &text[..text.len() - split(text).1.len()];
        let qualifier = ["__shared__", "__constant__"].into_iter().find_map(|word| code.find(word))?;
        let is_declarator = |&at: &usize| {
            let (before, after) = (&code[qualifier.min(at)..at], code[at + name.len()..].trim_start());
            let is_nested = before.matches(['[', '(', '<']).count() > before.matches([']', ')', '>']).count();
            !before.is_empty() && !before.contains([';', '=']) && !is_nested && after.starts_with(['[', ';', ',', '='])
        };
        Some((number, whole_words(code, name).find(is_declarator)?))
    };
    let above = (1..used).rev().filter_map(|number| Some((number, source.line(number)?)));
    let in_function = above.take_while(|(_, text)| !text.starts_with('}'));
    only(in_function.filter_map(on_line)).or_else(|| only((1..).zip(source.text.lines()).filter_map(on_line)))
}

fn whole_words<'t>(text: &'t str, word: &'t str) -> impl Iterator<Item = usize> + 't {
    let joins = |c: char| c.is_alphanumeric() || "_.:".contains(c);
    // In a template, an instruction may follow `\n` or `\t` directly.
    let starts_word =
        move |before: &str| !before.ends_with(joins) || before.ends_with("\\n") || before.ends_with("\\t");
    let starts = text.match_indices(word).map(|(at, _)| at);
    starts
        .filter(move |&at| !word.is_empty() && starts_word(&text[..at]) && !text[at + word.len()..].starts_with(joins))
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
