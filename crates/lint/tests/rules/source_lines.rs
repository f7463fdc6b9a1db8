//! What the rules make of line information.

use warpcheck_report::{Finding, Rule};

use crate::{lint, module};

fn findings(rule: Rule, body: &str, trailer: &str) -> Vec<Finding> {
    lint(&(module(body) + trailer)).into_iter().filter(|finding| finding.rule == rule).collect()
}

fn lines(findings: &[Finding]) -> Vec<u32> {
    findings.iter().filter_map(|finding| finding.locations[0].line).collect()
}

/// Where `dead-code` points, for a source whose first and fourth lines read the clock.
fn timed(source: &str, work: &str) -> Vec<u32> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, source).unwrap();
    let body = format!(
        "\n.loc 1 1 1\nmov.u32 %r1, %clock;\n.loc 1 3 1\n{work}\n.loc 1 4 1\nmov.u32 %r2, %clock;
         sub.u32 %r3, %r2, %r1; st.global.v2.u32 [%out], {{%r3, %t}};"
    );
    lines(&findings(Rule::DeadCode, &body, &format!(".file 1 \"{}\"\n", file.path().display())))
}

#[test]
fn removed_work_is_told_from_a_comment() {
    assert_eq!(timed("a = clock();\r\n// caf\u{e9}\r\n\tx = sqrtf(x);\r\nb = clock();", ""), [3]);
    assert_eq!(timed("a = clock();\r\n// caf\u{e9}\r\n\t// x = sqrtf(x);\r\nb = clock();", ""), [0; 0]);
}

#[test]
fn a_loop_in_closed_form_is_told_from_an_unrolled_one() {
    let source = "a = clock();\nfor (int i = 0; i < 3; i++)\n    t += n;\nb = clock();\n";
    assert_eq!(timed(source, "mad.lo.u32 %t, %n, 3, %t;"), [2]);
    assert_eq!(timed(source, &"add.u32 %t, %t, %n;".repeat(3)), [0; 0]);
}

#[test]
fn a_memberwise_copy_is_reported_at_the_statement_that_copies() {
    let copy = |inner: &str| {
        let string = |name: &str| name.bytes().map(|byte| format!("{byte},")).collect::<String>() + "0";
        let trailer = format!(
            ".file 1 \"copy.cu\"\n.file 2 \"/usr/local/cuda/include/cuda_fp16.hpp\"\n\
             .section .debug_str\n{{\nouter:\n.b8 {}\ninner:\n.b8 {}\n}}\n",
            string("_ZN6PacketaSERKS_"),
            string(inner)
        );
        let body = "
            .loc 1 19 5
            .loc 1 14 20, function_name outer, inlined_at 1 19 5
            .loc 2 274 1, function_name inner, inlined_at 1 14 20
            mad.wide.u32 %rd1, %t, 8, %in; ld.global.u32 %r1, [%rd1]; ld.global.u32 %r2, [%rd1+4];";
        findings(Rule::MissedVectorization, body, &trailer)
    };
    let memberwise = copy("_ZN7__half2aSERKS_");
    assert_eq!(lines(&memberwise), [19]);
    assert!(memberwise[0].locations[0].label.contains("`__half2` has its own copy operator"));
    assert!(memberwise[0].help.contains("int2"));
    assert!(copy("_Z4loadPKi")[0].locations[0].label.contains("4-byte aligned"));
}

#[test]
fn copies_of_a_statement_give_one_finding() {
    let stores = |second_line: u32| {
        let body =
            format!("\n.loc 1 5 1\nst.shared.u32 [%in], %t;\n.loc 1 {second_line} 1\nst.shared.u32 [%in+4], %t;");
        lines(&findings(Rule::AddressSpace, &body, ".file 1 \"k.cu\"\n"))
    };
    assert_eq!((stores(5), stores(6)), (vec![5], vec![5, 6]));
}
