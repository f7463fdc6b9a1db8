//! The instruction table, and the questions that it answers.

use warpcheck_ptx::{Effects, Fragment, Opcode, Operand, OperandKind, RegId, Role, Type};

use crate::instruction;

/// Compiles every entry, and resolves the operands of the first and last choices of each form.
#[test]
fn every_form_matches_its_own_syntax() {
    for &opcode in Opcode::ALL.iter().filter(|&&opcode| opcode != Opcode::Unknown) {
        assert!(opcode.description().ends_with('.'), "{opcode:?}");
        for syntax in opcode.syntax() {
            let written = syntax.split(' ').next().unwrap();
            let shortest = written.split('{').map(|part| part.rsplit('}').next().unwrap()).collect::<String>();
            let first: Vec<&str> = shortest.split('.').map(|slot| slot.split('|').next().unwrap()).collect();
            let last: Vec<&str> = written.split('.').map(|slot| slot.rsplit('|').next().unwrap()).collect();
            for mnemonic in [first.join("."), last.join(".").replace(['{', '}'], "")] {
                let fragment = Fragment::parse(&format!("{mnemonic} a;"), &[]);
                let mut instruction = fragment.body().instructions.first().expect(&mnemonic).clone();
                assert_eq!(instruction.opcode, opcode, "{mnemonic}");
                let fits_some_count = (1..12).any(|count| {
                    instruction.operands = vec![Operand::Sink; count];
                    instruction.operand_rule(count - 1).is_some()
                });
                assert!(fits_some_count || fragment.errors[0].message.contains("takes 0 operands"), "{mnemonic}");
            }
        }
    }
}

#[test]
fn defs_and_uses() {
    for (text, defs, uses) in [
        ("@p add.s32 a, b, 1;", "a", "p b"),
        ("st.v2.b32 [a+4], {b, c};", "", "a b c"),
        ("ld.v2.b32 {a, _}, [b];", "a", "b"),
        ("setp.eq.or.s32 a|b, c, d, !e;", "a b", "c d e"),
        ("bar.sync a, b;", "", "a b"),
        ("bar.red.popc.u32 a, b, c;", "a", "b c"),
        ("nanosleep.u32 a;", "", "a"),
        ("call (a), b, (c), d;", "a", "b c"),
        ("tex.1d.v4.f32.s32 {a, b, c, d}, [e, {f}];", "a b c d", "e f"),
        ("wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {a, b, c, d}, e, f, 1;", "a b c d", "a b c d e f"),
        ("tcgen05.dealloc.cta_group::1.sync.aligned.b32 a, b;", "", "a b"),
        ("tcgen05.ld.red.sync.aligned.32x32b.x2.min.f32 {a, b}, c, [d];", "a b c", "d"),
    ] {
        let fragment = Fragment::parse(text, &[]);
        assert_eq!(fragment.errors, [], "{text}");
        let body = fragment.body();
        let names = |registers: Vec<RegId>| -> String {
            registers.iter().map(|id| body.registers[id.index()].name.as_str()).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(names(body.instructions[0].defs().collect()), defs, "{text}");
        assert_eq!(names(body.instructions[0].uses().collect()), uses, "{text}");
    }
}

#[test]
fn oldest_architectures() {
    for (text, sm) in [
        ("add.f32 f1, f2, f3;", 10),
        ("add.f32x2 d1, d2, d3;", 100),
        ("min.NaN.f32 f1, f2, f3;", 80),
        ("min.f32 f1, f2, f3, f4;", 100),
        ("mov.u32 r1, %cluster_ctarank;", 90),
        ("cvt.rn.satfinite.e4m3x2.f32 h1, f1, f2;", 89),
        ("cvt.rn.satfinite.e2m3x2.f32 h1, f1, f2;", 100),
        ("ld.global.v8.b32 {r1, r2, r3, r4, r5, r6, r7, r8}, [d1];", 100),
    ] {
        assert_eq!(instruction(text).min_sm(), sm, "{text}");
    }
}

#[test]
fn effects() {
    assert_eq!(instruction("add.s32 r1, r2, r3;").effects(), Effects::NONE);
    assert_eq!(instruction("mov.u32 r1, %tid.x;").effects(), Effects::NONE);
    assert!(instruction("add.cc.s32 r1, r2, r3;").effects().stateful);
    assert!(instruction("mov.u32 r1, %clock;").effects().stateful);
    assert_eq!(Opcode::Atom.effects(), Effects { reads: true, writes: true, ..Effects::NONE });
}

#[test]
fn what_an_operand_takes() {
    let multiply = instruction("mad.wide.u32 d1, r1, r2, d2;");
    let types: Vec<_> = (0..5).map(|index| multiply.operand_type(index)).collect();
    assert_eq!(types, [Some(Type::U64), Some(Type::U32), Some(Type::U32), Some(Type::U64), None]);

    let load = instruction("ld.shared.v2.u8 {r1, r2}, [r3];");
    let (value, address) = (load.operand_rule(0).unwrap(), load.operand_rule(1).unwrap());
    assert_eq!((value.role, value.kind, value.may_be_wider), (Role::Out, OperandKind::Vector(Some(2)), true));
    assert_eq!((address.role, address.kind, address.ty), (Role::In, OperandKind::Address, None));
    assert_eq!(instruction("mov.b64 {r1, r2}, d1;").operand_type(0), Some(Type::B32));
}

#[test]
fn fragments() {
    let registers = [("%0", Type::B32), ("%1", Type::B64)];
    let fragment =
        Fragment::parse("} { .reg .b32 t; cvt.u32.u64 t, %1; add.s32 %0, t, outer; bra elsewhere;", &registers);
    assert_eq!(fragment.errors, []);
    assert_eq!(fragment.body().instructions[1].defs().collect::<Vec<_>>(), [RegId(0)]);
    let undeclared: Vec<_> = fragment.undeclared.iter().map(|id| &fragment.body().registers[id.index()].name).collect();
    assert_eq!(undeclared, ["outer"]);

    let errors = Fragment::parse("ret;\nadd.s32 %0, %1, 1;", &registers).errors;
    assert_eq!((errors.len(), errors[0].line, errors[0].column), (1, 2, 13));
}
