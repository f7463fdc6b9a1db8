//! PTX in a file: on its own, or inside an executable, a library, an object file or an archive.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, archive, elf};

use crate::{Error, LARGEST_MODULE, Ptx, fatbin};

const LARGEST_BINARY: u64 = 4 << 30;

/// The second holds relocatable device code.
const FATBIN_SECTIONS: [&str; 2] = [".nv_fatbin", "__nv_relfatbin"];

/// Every version of every module in the file.
pub fn ptx_in_file(path: impl AsRef<Path>) -> Result<Vec<Ptx>, Error> {
    Ok(modules_in_file(path)?.into_iter().flatten().collect())
}

/// The modules in the file that have PTX, each as the list of its versions.
pub fn modules_in_file(path: impl AsRef<Path>) -> Result<Vec<Vec<Ptx>>, Error> {
    let path = path.as_ref();
    let bytes = read(path)?;
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut modules = if bytes.starts_with(&archive::MAGIC) {
        modules_in_archive(&bytes)?
    } else if is_binary(&bytes) {
        modules_in_binary(&bytes, &stem)?
    } else {
        vec![vec![Ptx { name: path.to_string_lossy().into(), ..Ptx::new(&stem, crate::text(&bytes)?) }]]
    };
    modules.retain(|versions| !versions.is_empty());
    Ok(modules)
}

fn is_binary(bytes: &[u8]) -> bool {
    [&fatbin::MAGIC[..], &elf::ELFMAG, &archive::MAGIC].iter().any(|magic| bytes.starts_with(magic))
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    file.by_ref().take(archive::MAGIC.len() as u64).read_to_end(&mut bytes)?;
    let limit = if is_binary(&bytes) { LARGEST_BINARY } else { LARGEST_MODULE as u64 };
    // A pipe has no length, so the read is bounded too.
    if file.metadata()?.len() > limit || file.take(limit).read_to_end(&mut bytes)? as u64 == limit {
        return Err(Error::TooLarge { what: "the file", limit });
    }
    Ok(bytes)
}

fn modules_in_archive(bytes: &[u8]) -> Result<Vec<Vec<Ptx>>, Error> {
    let mut modules = Vec::new();
    for member in ArchiveFile::parse(bytes).map_err(Error::damaged)?.members() {
        let member = member.map_err(Error::damaged)?;
        let contents = member.data(bytes).map_err(Error::damaged)?;
        if contents.starts_with(&elf::ELFMAG) {
            let name = String::from_utf8_lossy(member.name());
            modules.extend(modules_in_binary(contents, name.trim_end_matches(".o"))?);
        }
    }
    Ok(modules)
}

fn modules_in_binary(bytes: &[u8], stem: &str) -> Result<Vec<Vec<Ptx>>, Error> {
    let mut images = vec![bytes];
    if bytes.starts_with(&elf::ELFMAG) {
        let file: ElfFile64<'_> = ElfFile64::parse(bytes).map_err(Error::damaged)?;
        for section in
            file.sections().filter(|section| section.name().is_ok_and(|name| FATBIN_SECTIONS.contains(&name)))
        {
            images.extend(fatbin::split(section.data().map_err(Error::damaged)?)?);
        }
    }
    images.into_iter().map(|image| crate::versions(image, stem)).collect()
}
