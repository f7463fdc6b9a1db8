//! What text means once it is parsed.

use warpcheck_ptx::{
    Address, Base, FuncId, Immediate, Initial, InstId, LabelKind, Module, Opcode, Operand, Parameter, VarId,
};

use crate::{SAMPLES, instruction, kernel, kernel_for, last_function, load};

#[test]
fn constant_expressions() {
    for (text, value) in [
        ("1 + 2 * 3 - 0x10 + 010 + 0b11", 2),
        ("-7 / 2", -3),
        ("-7 / 2U", i64::MAX - 3),
        ("-1 % 10", 5),
        ("-8 >> 1", -4),
        ("(.u64)-8 >> 60", 15),
        ("~0 > 0", 1),
        ("(.s64)~0 > 0", 0),
        ("1 | 2 ^ 3 & 6 == 6", 3),
        ("!0 && (0 || 1.5 < 2.0) ? WARP_SZ : 0", 32),
        ("-9223372036854775808", i64::MIN),
    ] {
        let operand = &instruction(&format!("mov.b64 d1, {text};")).operands[1];
        assert_eq!(*operand, Operand::Immediate(Immediate::Integer(value)), "{text}");
    }
    let operand = &instruction("mov.f32 f1, -.5 * 3e1;").operands[1];
    assert_eq!(*operand, Operand::Immediate(Immediate::Double((-15.0_f64).to_bits())));
}

#[test]
fn the_innermost_name_wins() {
    let module = load(&kernel("mov.b32 r1, 0; { mov.b32 r1, 1; .reg .b32 r<2>; mov.b32 r1, r2; } mov.b32 r1, r2;"));
    let operands: Vec<_> = last_function(&module).instructions.iter().map(|each| &each.operands).collect();
    assert_eq!((&operands[0][0], &operands[0][0]), (&operands[1][0], &operands[3][0]));
    assert_ne!(operands[0][0], operands[2][0]);
    assert_eq!(operands[2][1], operands[3][1]);
}

#[test]
fn a_later_label_in_the_same_scope_hides_an_earlier_one_outside() {
    let module = load(&kernel("top: { bra top; ret; top: } bra top;"));
    let function = last_function(&module);
    let target = |index: usize| match function.instructions[index].operands[0] {
        Operand::Label(label) => function.labels[label.index()].kind.clone(),
        _ => unreachable!(),
    };
    assert_eq!([target(0), target(2)], [LabelKind::Code(InstId(2)), LabelKind::Code(InstId(0))]);
}

#[test]
fn initialisers() {
    let module = load(SAMPLES[0]);
    let find = |name: &str| module.variables.iter().position(|variable| variable.name == name).unwrap();
    let values = |name: &str| module.variables[find(name)].initialiser.clone().unwrap();
    let integer = |value| Initial::Value(Immediate::Integer(value));
    assert_eq!(values("counts"), [1, 2, 16, 8, 3].map(integer));
    assert_eq!(module.variables[find("counts")].size(), 24);
    let variable = VarId(find("counts") as u32);
    let expected = [
        Initial::Variable { variable, offset: 4, generic: true, mask: Some(0xFF) },
        Initial::Function { function: FuncId(1), mask: Some(0xFF00) },
        integer(0x12),
    ];
    assert_eq!(values("bytes"), expected);

    // This is what `ptxas` puts in the cubin, although the manual promises a zero after the 1.
    let module = load(&kernel(".global .b32 short[2][2] = {{1}, {2, 3}};"));
    assert_eq!(module.variables.last().unwrap().initialiser, Some([1, 2, 3].map(integer).to_vec()));
}

#[test]
fn declarations_definitions_and_aliases_are_one_function() {
    let module = load(SAMPLES[0]);
    let twice: Vec<_> = module.functions.iter().filter(|function| function.name == "twice").collect();
    let [Parameter::Variable(parameter)] = twice[0].parameters[..] else { panic!("{twice:?}") };
    assert_eq!((twice.len(), twice[0].is_defined, &*module.variables[parameter.index()].name), (1, true, "value"));

    let kernel = last_function(&module);
    let call = kernel.instructions.iter().find(|each| each.mnemonic() == "call.uni").unwrap();
    assert_eq!(call.display(&module, kernel).to_string(), "call.uni (answer), double_it, (argument);");
    assert_eq!((kernel.tuning.required_threads, kernel.tuning.explicit_cluster), (Some([128, 2, 1]), true));
}

#[test]
fn an_array_index_counts_elements() {
    let place = Operand::Address(Address { base: Base::Variable(VarId(0)), offset: 12 });
    assert_eq!(instruction("ld.global.b32 r1, table[3];").operands[1], place);

    let module = load(&kernel("ld.b32 r1, tile[r2 + 1];"));
    let function = last_function(&module);
    let text: Vec<String> =
        function.instructions.iter().map(|each| each.display(&module, function).to_string()).collect();
    let expected = [
        "cvta.shared.u64 tile[r2+1], tile+4;",
        "mad.wide.s32 tile[r2+1], r2, 4, tile[r2+1];",
        "ld.b32 r1, tile[r2+1];",
    ];
    assert_eq!(text, expected);
}

#[test]
fn a_newer_module_keeps_what_the_table_lacks() {
    let module = load(&kernel_for("9.5", "sm_120a", "add.sat.s16x2 r1, r2, r3; add.s32 r1, r2, r3;"));
    let [new, old] = &last_function(&module).instructions[..] else { panic!() };
    assert_eq!((new.opcode, new.mnemonic().as_str(), old.opcode), (Opcode::Unknown, "add.sat.s16x2", Opcode::Add));
    assert_eq!((new.defs().count(), new.uses().count()), (1, 3));
    crate::round_trip::check(&module);
}

#[test]
fn how_a_file_was_saved_makes_no_difference() {
    let module = |text: &str| Module::clone(&load(text)).without_spans();
    for text in SAMPLES {
        let saved =
            [format!("\u{feff}{text}"), text.replace('\n', "\r\n"), format!("{text}\0"), text.trim_end().into()];
        for other in saved {
            assert_eq!(module(&other), module(text));
        }
    }
}

#[test]
fn a_table_reads_the_same_however_it_is_spaced() {
    let values = |table: &str| load(&kernel(&format!(".global .b64 t[] = {{{table}}};"))).variables.last().cloned();
    let table = "0, 7,19, 010, 0x1f, 2 + 3, 999999999, 12345678901,\r\n4, -5, 6";
    let (packed, spaced) = (values(table).unwrap(), values(&table.replace(',', " , ")).unwrap());
    assert_eq!((&packed.dimensions, &packed.initialiser), (&vec![11], &spaced.initialiser));
}
