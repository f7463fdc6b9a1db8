//! The functions and source lines of host addresses, from DWARF or else from the symbol table.

use std::collections::BTreeMap;
use std::path::PathBuf;

use addr2line::Context;
use addr2line::gimli::{self, EndianSlice, NativeEndian};
use object::read::elf::ElfFile64;
use object::{CompressionFormat, Object as _, ObjectSection, SymbolMap, SymbolMapName};
use parking_lot::Mutex;
use warpcheck_report::Location;
use warpcheck_vm::demangle;

use super::objects::Object;

/// A call, inlined or not.
pub struct Frame {
    /// Demangled. Empty if unknown.
    pub function: String,
    pub location: Location,
}

struct Tables {
    dwarf: Option<Context<EndianSlice<'static, NativeEndian>>>,
    symbols: SymbolMap<SymbolMapName<'static>>,
}

static TABLES: Mutex<BTreeMap<PathBuf, Option<Tables>>> = Mutex::new(BTreeMap::new());

/// Innermost first.
pub fn frames(object: &Object, address: usize) -> Vec<Frame> {
    let mut tables = TABLES.lock();
    let tables = tables.entry(object.path.clone()).or_insert_with(|| Tables::read(object)).as_ref();
    let address = (address - object.bias) as u64;
    let frames = tables.and_then(|tables| tables.lines(address)).filter(|frames| !frames.is_empty());
    frames.unwrap_or_else(|| {
        let symbol = tables.and_then(|tables| tables.symbols.containing(address));
        let function = symbol.map(|symbol| demangle(symbol.name())).unwrap_or_default();
        let place = match symbol {
            Some(symbol) => format!("{function}+{:#x}", address - symbol.address()),
            None => format!("{}+{address:#x}", object.name()),
        };
        vec![Frame { function, location: Location { function: Some(place), ..Location::default() } }]
    })
}

impl Tables {
    fn read(object: &Object) -> Option<Tables> {
        let bytes: &'static [u8] = Box::leak(Box::new(object.file()?));
        let elf: ElfFile64<'_> = ElfFile64::parse(bytes).ok()?;
        let section = |id: gimli::SectionId| {
            let data = elf.section_by_name(id.name()).and_then(|section| section.compressed_data().ok());
            let plain = data.filter(|data| data.format == CompressionFormat::None).map_or(&[][..], |data| data.data);
            Ok::<_, gimli::Error>(EndianSlice::new(plain, NativeEndian))
        };
        Some(Tables {
            dwarf: gimli::Dwarf::load(section).and_then(Context::from_dwarf).ok(),
            symbols: elf.symbol_map(),
        })
    }

    fn lines(&self, address: u64) -> Option<Vec<Frame>> {
        let mut found = self.dwarf.as_ref()?.find_frames(address).skip_all_loads().ok()?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next().ok()? {
            let function = frame.function.and_then(|name| Some(demangle(&name.raw_name().ok()?))).unwrap_or_default();
            let place = frame.location?;
            // The column is left out: it is one in the code that nvcc generates from the line.
            let (file, line) = (Some(place.file?.to_owned()), Some(place.line?));
            let location = Location { file, line, function: Some(function.clone()), ..Location::default() };
            frames.push(Frame { function, location });
        }
        Some(frames)
    }
}

impl Frame {
    /// The function's own name, without its result, scope, template arguments or parameters.
    pub fn identifier(&self) -> &str {
        let name = self.function.rsplit("(anonymous namespace)::").next().unwrap_or_default();
        name.split(['(', '<']).next().and_then(|name| name.rsplit([' ', ':']).next()).unwrap_or_default()
    }
}
