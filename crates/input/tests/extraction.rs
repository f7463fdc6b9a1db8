//! Finds PTX in each kind of file that nvcc writes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use warpcheck_input::nvcc::Search;
use warpcheck_input::preprocessed;
use warpcheck_input::{Contents, Error, best_for, best_in_image, image_length, ptx_in_file, ptx_in_image};

const ENTRY: &str = ".entry _Z5scalePiS_(";

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("input-{name}"))
}

fn build(name: &str, flags: &str) -> PathBuf {
    let flags: Vec<_> = flags.split_whitespace().map(String::from).collect();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scale.cu");
    let nvcc = Search::from_environment().find_or_install().unwrap();
    assert!(nvcc.command(&flags, 90).arg(source).arg("-o").arg(scratch(name)).status().unwrap().success());
    scratch(name)
}

#[test]
fn every_compression_gives_the_same_text_and_survives_damage() {
    let mut texts = Vec::new();
    let mut random = fastrand::Rng::with_seed(1);
    for mode in ["none", "speed", "size"] {
        let image = fs::read(build(mode, &format!("-fatbin --compress-mode={mode} -Xfatbin -compress-all"))).unwrap();
        assert_eq!(image_length(&image[..16]), Some(image.len()));
        assert_eq!(
            image.windows(b"ld.param.u64 \t%rd2".len()).any(|part| part == b"ld.param.u64 \t%rd2"),
            mode == "none"
        );
        let [ptx] = &ptx_in_image(&image).unwrap()[..] else { panic!("{mode}: expected one version") };
        assert_eq!((&*ptx.name, ptx.sm, ptx.text.contains(ENTRY)), ("scale.sm_90a.ptx", 90, true));
        texts.push(ptx.text.clone());

        for length in 4..image.len() {
            assert!(matches!(ptx_in_image(&image[..length]), Err(Error::Damaged(_))), "{mode} cut to {length}");
        }
        assert!(refusals_after_damage(&image, &mut random) > 0);
    }
    assert!(texts.iter().all(|text| *text == texts[0]));
}

/// Overwrites a few bytes, many times over. None of it may panic.
fn refusals_after_damage(image: &[u8], random: &mut fastrand::Rng) -> usize {
    let refused = |_: &usize| {
        let mut damaged = image.to_vec();
        (0..4).for_each(|_| damaged[random.usize(..image.len())] = random.u8(..));
        ptx_in_image(&damaged).is_err()
    };
    (0..2000).filter(refused).count()
}

#[test]
fn host_files_of_every_kind_hold_the_module() {
    let object = build("scale.o", "-c -Xcompiler -fPIC");
    let archive = scratch("libscale.a");
    assert!(Command::new("ar").arg("rc").args([&archive, &object]).status().unwrap().success());
    for path in
        [object, archive, build("app", ""), build("libscale.so", "-shared -Xcompiler -fPIC"), build("rdc.o", "-dc")]
    {
        let modules = Contents::of_file(&path).unwrap().best_modules(90).unwrap();
        assert_eq!(modules.iter().filter(|ptx| ptx.text.contains(ENTRY)).count(), 1, "{path:?}");
    }
    assert_eq!(ptx_in_file(std::env::current_exe().unwrap()).unwrap(), []);
}

#[test]
fn a_cubin_gets_its_source_lines_back() {
    let image = fs::read(build("scale.cubin", "-cubin -arch=sm_90")).unwrap();
    assert_eq!(image_length(&image[..64]), Some(image.len()));
    let text = &ptx_in_image(&image).unwrap()[0].text;
    let loc_of =
        |instruction| text[..text.find(instruction).unwrap()].lines().rfind(|line| line.starts_with(".loc")).unwrap();
    assert_eq!(loc_of("st.global"), ".loc 1 6 0");
    assert_eq!(loc_of("bar.sync"), ".loc 1 7 0");
    let atomic = loc_of("atom.global");
    assert!(atomic.starts_with(".loc 1 8 0 .loc 1 2 0,") && atomic.ends_with("inlined_at 1 2 0"), "{atomic}");
    assert!(text.contains(&format!(".file 1 \"{}/tests/scale.cu\"", env!("CARGO_MANIFEST_DIR"))), "{text}");
    assert!(refusals_after_damage(&image, &mut fastrand::Rng::with_seed(2)) > 0);
}

#[test]
fn the_most_specific_version_that_runs_is_best() {
    let flags = ["80", "90", "90a", "120"].map(|name| format!("-gencode arch=compute_{name},code=compute_{name} "));
    let image = fs::read(build("many.fatbin", &(flags.concat() + "-fatbin"))).unwrap();
    for (device, expected) in [(75, "80"), (86, "80"), (90, "90a"), (100, "90"), (120, "120")] {
        let best = best_in_image(&image, device).unwrap().unwrap();
        assert_eq!(best.name, format!("scale.sm_{expected}.ptx"));
        assert_eq!(best_for(ptx_in_image(&image).unwrap(), device), Some(best));
    }
}

#[test]
fn text_is_read_however_it_was_saved() {
    let plain = "// .target sm_20, café\r\n.version 8.0\r\n.target sm_80";
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [plain.into(), format!("\u{feff}{plain}\0").into_bytes(), utf16] {
        let ptx = ptx_in_image(&bytes).unwrap().remove(0);
        assert_eq!((ptx.sm, &*ptx.text), (80, plain));
    }
    assert!(matches!(ptx_in_image(b"int main() {}"), Err(Error::Unrecognised)));
}

#[test]
fn a_listing_from_cuobjdump_is_split_into_its_modules() {
    let module = |sm| format!(".version 8.0\n.target sm_{sm}\n");
    let banner = |kind| format!("\nFatbin {kind} code:\n================\narch = sm_80\ncode version = [1,7]\n\n");
    let listing = [banner("elf"), banner("ptx"), module(80), "\nmember a.a:b.o:\n".into(), banner("ptx"), module(90)];
    fs::write(scratch("list.txt"), listing.concat() + &banner("elf")).unwrap();
    let found: Vec<_> = ptx_in_file(scratch("list.txt")).unwrap().into_iter().map(|ptx| (ptx.name, ptx.text)).collect();
    assert_eq!(found, [("input-list.1.sm_80.ptx".into(), module(80)), ("input-list.2.sm_90.ptx".into(), module(90))]);
}

#[test]
fn oversized_input_is_refused_before_it_is_read() {
    let path = scratch("huge.ptx");
    File::create(&path).unwrap().set_len(1 << 40).unwrap();
    let error = ptx_in_file(&path).unwrap_err();
    fs::remove_file(path).unwrap();
    assert_eq!(error.to_string(), "the file is larger than the limit of 512 MiB");

    let mut image = fs::read(build("bomb.fatbin", "-fatbin -arch=compute_90 -Xfatbin -compress-all")).unwrap();
    image[16 + 56..][..8].copy_from_slice(&(1u64 << 50).to_le_bytes());
    assert!(matches!(ptx_in_image(&image), Err(Error::TooLarge { .. })));
}

#[test]
fn only_the_branches_that_the_compiler_took_are_kept() {
    let source = "#include <assert.h>\n#include \"input-café.cuh\"\n\
        #if defined(A) && \\\n  __CUDA_ARCH__ >= 900\n#define TAKEN \\\n  1\n#else /* not\n this */\n#define é 2\n#endif\n\
        /* a\n#if 0\n*/\n\
        void f() {\n#ifdef A\nassert(1);\n#elif 1\nno();\n#endif\n}";
    let expected =
        "#include <assert.h> #include \"input-café.cuh\" #define TAKEN \\ 1 /* a #if 0 */ void f() { assert(1); }";
    fs::write(scratch("café.cuh"), "int h;").unwrap();
    for source in [source, &source.replace('\n', "\r\n")] {
        fs::write(scratch("branches.cu"), source).unwrap();
        let mut command = Search::from_environment().find_or_install().unwrap().command(&["-DA".into()], 90);
        let output = command.args(preprocessed::FLAGS).arg(scratch("branches.cu")).output().unwrap().stdout;
        let output = String::from_utf8_lossy(&output);
        let files = preprocessed::files(&output);
        assert!(
            files.contains_key(scratch("café.cuh").to_str().unwrap()) && !files.contains_key("/usr/include/assert.h")
        );
        let kept = files[scratch("branches.cu").to_str().unwrap()].keep_live(source);
        assert_eq!(kept.split_whitespace().collect::<Vec<_>>().join(" "), expected);
        assert_eq!((kept.len(), kept.find("assert(1)")), (source.len(), source.find("assert(1)")));
    }
}
