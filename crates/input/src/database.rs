//! `compile_commands.json`. Its commands are never run: only the flags that shape device code are taken from them.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::Error as _;

use crate::nvcc::ARCHITECTURE;
use crate::{Contents, Error, Unit, decode};

/// Their value may also follow with no space, as in `-DX`.
const SHORT: [&str; 3] = ["-I", "-D", "-U"];

const WITH_VALUE: [&str; 22] = [
    "--include-path",
    "--define-macro",
    "--undefine-macro",
    "-isystem",
    "--system-include",
    "-include",
    "--pre-include",
    "-std",
    "--std",
    "-rdc",
    "--relocatable-device-code",
    "-ftz",
    "--ftz",
    "-fmad",
    "--fmad",
    "-prec-div",
    "--prec-div",
    "-prec-sqrt",
    "--prec-sqrt",
    "-default-stream",
    "--default-stream",
    "--dopt",
];

/// With one dash or two.
const SWITCHES: [&str; 9] = [
    "expt-relaxed-constexpr",
    "expt-extended-lambda",
    "extended-lambda",
    "use_fast_math",
    "restrict",
    "G",
    "device-debug",
    "extra-device-vectorization",
    "allow-unsupported-compiler",
];

/// They pass their value to another tool, and it may look like one of the above.
const FOR_OTHER_TOOLS: [&str; 6] = ["-Xcompiler", "--compiler-options", "-Xptxas", "-Xcudafe", "-Xlinker", "-Xclang"];

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// The entries that compile CUDA.
pub(crate) fn read(path: &Path) -> Result<Vec<Unit>, Error> {
    let entries: Vec<Entry> = serde_json::from_str(&decode(Contents::of_file(path)?.bytes()))?;
    let mut units = Vec::new();
    for Entry { directory, file, arguments, command } in entries {
        let words = arguments.or_else(|| split(&command?)).ok_or_else(|| no_command(&file))?;
        let is_cuda = |language: &str| ["cu", "cuda"].contains(&language.trim_start_matches('='));
        let named_language = words.iter().enumerate().any(|(index, word)| match word.strip_prefix("-x") {
            Some("") => words.get(index + 1).is_some_and(|next| is_cuda(next)),
            joined => joined.is_some_and(is_cuda),
        });
        if named_language || file.extension().is_some_and(|extension| extension == "cu") {
            let directory = path.with_file_name("").join(directory);
            let flags = device_flags(&with_option_files(words, &directory)?);
            units.push(Unit { path: directory.join(file), flags, directory: Some(directory) });
        }
    }
    Ok(units)
}

fn split(line: &str) -> Option<Vec<String>> {
    shlex::split(&line.replace("\r\n", "\n"))
}

fn no_command(file: &Path) -> Error {
    serde_json::Error::custom(format!("the command for {file:?} is missing, or has a quote that is not closed")).into()
}

/// CMake keeps a target's include paths in such a file.
fn with_option_files(words: Vec<String>, directory: &Path) -> Result<Vec<String>, Error> {
    let (mut all, mut words) = (Vec::new(), words.into_iter());
    while let Some(word) = words.next() {
        let name = match word.split_once('=').unwrap_or((&word, "")) {
            ("--options-file" | "-optf", "") => words.next(),
            ("--options-file" | "-optf", name) => Some(name.into()),
            _ => word.strip_prefix('@').map(String::from),
        };
        match name.map(|name| directory.join(name)) {
            None => all.push(word),
            Some(path) => {
                let contents = Contents::of_file(&path).map_err(|error| Error::Part(path.clone(), error.into()))?;
                all.extend(split(&decode(contents.bytes())).ok_or_else(|| no_command(&path))?);
            }
        }
    }
    Ok(all)
}

fn device_flags(words: &[String]) -> Vec<String> {
    let (mut flags, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        let (name, value) = word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
        if SHORT.contains(&word.as_str()) || WITH_VALUE.contains(&name) || ARCHITECTURE.contains(&name) {
            let value = value.or_else(|| words.next().map(String::as_str)).unwrap_or_default();
            // nvcc has no GNU dialects.
            flags.extend([name.into(), if name.ends_with("-std") { value.replace("gnu", "c") } else { value.into() }]);
        } else if SHORT.iter().any(|short| word.starts_with(short))
            || (word.starts_with('-') && SWITCHES.contains(&word.trim_start_matches('-')))
        {
            flags.push(word.clone());
        } else if let ("--cuda-gpu-arch" | "--offload-arch", Some(architecture)) = (name, value) {
            flags.push(format!("-arch={architecture}"));
        } else if ["-dc", "--device-c", "-fgpu-rdc"].contains(&name) {
            flags.push("-rdc=true".into());
        } else if FOR_OTHER_TOOLS.contains(&word.as_str()) {
            words.next();
        }
    }
    flags
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn cuda_entries_keep_the_flags_that_shape_device_code() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("compile_commands.json");
        fs::write(folder.path().join("includes.rsp"), "-I\"/my include\" -isystem /cub\r\n").unwrap();
        let database = r#"[
            {"directory": ".", "file": "a.cu", "command": "ccache nvcc -ccbin other -DNAME=\\\"a\\\" --options-file includes.rsp \"--generate-code=arch=compute_80,code=[sm_80]\" -Xcompiler -G --extended-lambda -MD -MF a.d -dc a.cu -o a.o"},
            {"directory": "/b", "file": "b.cpp", "arguments": ["clang++", "-x", "cuda", "-std=gnu++17", "-D", "N=1", "--cuda-gpu-arch=sm_86", "-Wall", "b.cpp"]},
            {"directory": "/c", "file": "c.cpp", "command": "g++ -x c++ @missing.rsp c.cpp"}
        ]"#;
        fs::write(&path, format!("\u{feff}{database}")).unwrap();
        let units: Vec<_> = read(&path).unwrap().into_iter().map(|unit| (unit.path, unit.flags.join("|"))).collect();
        let first = "-DNAME=\"a\"|-I/my include|-isystem|/cub|--generate-code|arch=compute_80,code=[sm_80]|--extended-lambda|-rdc=true";
        let second = "-std|c++17|-D|N=1|-arch=sm_86";
        assert_eq!(units, [(folder.path().join("a.cu"), first.into()), ("/b/b.cpp".into(), second.into())]);

        fs::remove_file(folder.path().join("includes.rsp")).unwrap();
        assert!(read(&path).unwrap_err().to_string().contains("includes.rsp"));
        fs::write(&path, r#"{"name": "add"}"#).unwrap();
        assert!(read(&path).unwrap_err().to_string().starts_with("it is not a compilation database"));
    }
}
