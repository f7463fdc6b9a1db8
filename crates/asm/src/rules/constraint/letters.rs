//! Each letter against its operand's C++ type, and against the instructions that use it.

use warpcheck_ptx::{Address, Base, Instruction, Operand as Written, RegId, Space, Type};
use warpcheck_report::Severity::Error;

use super::fault;
use crate::body::Body;
use crate::cpp::types::Ty;
use crate::fault::{Edit, Fault};
use crate::statement::{self, Operand, REGISTER_LETTERS};
use crate::unit::{Asm, Unit};

pub fn check<'a>(unit: &'a Unit<'a>, asm: &'a Asm<'a>, faults: &mut Vec<Fault>) {
    for (number, operand) in asm.statement.operands.iter().enumerate() {
        let Some(register) = operand.register_type() else {
            faults.extend(not_constant(unit, asm, number));
            continue;
        };
        let ty = asm.expression(number).and_then(|expression| unit.program.type_of(expression));
        let binding = Binding { asm, number, operand, register };
        faults.extend(match ty {
            // A class may convert itself to a scalar.
            Some(Ty::Record(body)) if unit.program.text(body).contains("operator") => None,
            Some(ty) if register_for(&ty) != Some(register) => Some(binding.against_type(&ty)),
            _ => binding.against_instructions(),
        });
    }
}

fn not_constant<'a>(unit: &'a Unit<'a>, asm: &'a Asm<'a>, number: usize) -> Option<Fault> {
    let operand = &asm.statement.operands[number];
    let expression = asm.expression(number).filter(|_| operand.letter() == "n" && !operand.is_output)?;
    let variable = unit.program.run_time_part(expression)?;
    let fault = fault(Error, format!("`\"n\"` takes a constant, but `{}` is a variable", unit.program.text(variable)))
        .at(unit.origin(variable), "inlining and unrolling come too late to make this a constant");
    Some(fault.help(
        "make it a template parameter or `constexpr`, or bind it with `\"r\"` if the instruction takes a register",
    ))
}

struct Binding<'a> {
    asm: &'a Asm<'a>,
    number: usize,
    operand: &'a Operand<'a>,
    /// What the letter gives.
    register: Type,
}

impl Binding<'_> {
    fn against_type(&self, ty: &Ty<'_>) -> Fault {
        let (shown, letter) = (self.operand.shown(), self.operand.letter());
        let message =
            format!("`\"{letter}\"` takes {}, but `{shown}` is {}", describe_register(self.register), describe(ty));
        let fault = fault(Error, message)
            .at(statement::span(self.operand.constraint).to(&statement::span(self.operand.expression)), "");
        let fitting = register_for(ty).filter(|&fitting| self.is_accepted(fitting));
        let keeps_letter = self.is_accepted(self.register);
        match (ty, fitting, self.cast(ty)) {
            (Ty::Pointer(_), ..) if self.register == Type::B32 && self.is_shared_address() => fault
                .help(format!("`.shared` takes an offset: pass `\"r\"((unsigned)__cvta_generic_to_shared({shown}))`"))
                .fix(self.wrap("(unsigned)__cvta_generic_to_shared(", ")")),
            (_, Some(fitting), _) => {
                let constraint = self.operand.text.replace(letter, letter_of(fitting));
                let edit = self.asm.statement.set_constraint(self.operand, &constraint).filter(|_| self.may_edit());
                fault.help(format!("write `\"{constraint}\"`")).fix([edit])
            }
            (Ty::Half { bytes }, ..) => {
                let (bits, letter) = if *bytes == 2 { ("unsigned short", "h") } else { ("unsigned", "r") };
                let cast = format!("reinterpret_cast<{}{bits} &>(", if self.operand.is_output { "" } else { "const " });
                let is_variable =
                    self.operand.expression.iter().all(|token| !token.is("(") && !token.is("+") && !token.is("*"));
                let fault = fault.help(format!("bind its bits with `{letter}`: `{cast}{shown})`"));
                if is_variable && self.register.bytes() == *bytes && !self.register.is_float() {
                    fault.fix(self.wrap(&cast, ")"))
                } else {
                    fault
                }
            }
            (Ty::Vector(_) | Ty::Record(_), ..) => fault.help("bind each member as an operand of its own"),
            (_, _, Some(cast)) if keeps_letter => {
                fault.help(format!("convert it: `{cast}({shown})`")).fix(self.wrap(&format!("{cast}("), ")"))
            }
            (Ty::Float { .. } | Ty::Integer { .. }, ..)
                if register_for(ty).is_some_and(|it| it.bits() == self.register.bits()) =>
            {
                fault.help(
                    "convert the value with a cast, or pass its bits, as with `__float_as_uint` and `__uint_as_float`",
                )
            }
            _ => fault.help(format!("bind a variable that is {}", describe_register(self.register))),
        }
    }

    /// A conversion of an input that cannot change its value.
    fn cast(&self, ty: &Ty<'_>) -> Option<String> {
        let target = match (ty, self.register) {
            (Ty::Float { bytes: 4 }, Type::F64) => "double",
            (&Ty::Integer { bytes, .. }, register) if bytes >= register.bytes() => return None,
            (Ty::Integer { .. }, Type::B16) => "short",
            (Ty::Integer { .. }, Type::B32) => "int",
            (Ty::Integer { .. }, Type::B64) => "long long",
            _ => return None,
        };
        (!self.operand.is_output).then(|| format!("static_cast<{target}>"))
    }

    fn against_instructions(&self) -> Option<Fault> {
        let (body, count) = (self.asm.body.as_ref().ok()?, self.asm.statement.operands.len());
        let error = body.fragment.errors.iter().find(|error| body.blamed_operand(error, count) == Some(self.number))?;
        let (name, letter) = (format!("%{}", self.number), self.operand.letter());
        let accepted = |ty: Type| body.accepts(self.asm.statement, self.number, ty);
        let mut fitting = REGISTER_LETTERS.iter().filter(|(_, ty)| accepted(*ty));
        let wanted = fitting.clone().find(|(_, ty)| error.message.contains(&format!("takes `.{}`", ty.name())));
        let help = match wanted.or(fitting.next()) {
            Some((letter, ty)) => {
                format!("bind {} with `\"{letter}\"`, or change the instruction's type", describe_register(*ty))
            }
            None if accepted(Type::Pred) => {
                format!(
                    "a predicate cannot be an operand: declare `.reg .pred p;`, then `setp.ne.s32 p, {name}, 0;` or `selp.s32 {name}, 1, 0, p;`"
                )
            }
            None => "no one letter suits all its uses; convert it with `cvt` or `mov` inside the template".into(),
        };
        let fault = fault(Error, &error.message)
            .at(body.origin_of_name(&name, error.span), "")
            .at(self.operand.origin(), format!("`\"{letter}\"` makes `{name}` a `.{}` register", self.register.name()));
        Some(fault.help(help))
    }

    /// False if the template is not known.
    fn is_accepted(&self, ty: Type) -> bool {
        self.asm.body.as_ref().is_ok_and(|body| body.accepts(self.asm.statement, self.number, ty))
    }

    fn is_shared_address(&self) -> bool {
        let is_use = |instruction: &Instruction| {
            let is_address = |operand: &&Written| matches!(operand, Written::Address(_) | Written::Indexed(..));
            let base = Base::Register(RegId(self.number as u32));
            let is_this =
                |operand: &Written| matches!(operand, Written::Address(Address { base: it, .. }) if *it == base);
            // The spaces name the addresses in order, and any further one is an mbarrier.
            let position = instruction.operands.iter().filter(is_address).position(is_this);
            position.is_some_and(|position| match instruction.spaces().nth(position) {
                Some(space) => matches!(space, Space::Shared | Space::SharedCluster),
                None => position > 0 && instruction.spaces().next().is_some(),
            })
        };
        !self.operand.is_output
            && self.asm.body.as_ref().is_ok_and(|body: &Body<'_>| body.instructions().iter().any(is_use))
    }

    /// Another use of a macro may have other types.
    fn may_edit(&self) -> bool {
        !self.asm.statement.is_from_macro()
    }

    fn wrap(&self, before: &str, after: &str) -> [Option<Edit>; 2] {
        let (statement, all) = (self.asm.statement, statement::span(self.operand.expression));
        [statement.insert_before(&all, before).filter(|_| self.may_edit()), statement.insert_after(&all, after)]
    }
}

fn register_for(ty: &Ty<'_>) -> Option<Type> {
    match *ty {
        Ty::Integer { bytes, .. } => {
            [Type::B16, Type::B32, Type::B64, Type::B128].into_iter().find(|it| it.bytes() == bytes)
        }
        Ty::Float { bytes } => Some(if bytes == 4 { Type::F32 } else { Type::F64 }),
        Ty::Pointer(_) => Some(Type::B64),
        Ty::Vector(_) | Ty::Half { .. } | Ty::Record(_) => None,
    }
}

fn letter_of(register: Type) -> &'static str {
    REGISTER_LETTERS.iter().find(|(_, ty)| *ty == register).map_or("", |(letter, _)| letter)
}

fn describe_register(register: Type) -> String {
    match register {
        Type::F32 => "a `float`".into(),
        Type::F64 => "a `double`".into(),
        Type::B64 => "a 64-bit integer or pointer".into(),
        _ => format!("a {}-bit integer", register.bits()),
    }
}

fn describe(ty: &Ty<'_>) -> String {
    match *ty {
        Ty::Integer { bytes: 1, .. } => "a one-byte integer or `bool`".into(),
        Ty::Integer { bytes, .. } => format!("a {}-bit integer", 8 * bytes),
        Ty::Float { bytes } => describe_register(if bytes == 4 { Type::F32 } else { Type::F64 }),
        Ty::Pointer(_) => "a 64-bit pointer".into(),
        Ty::Vector(_) | Ty::Half { .. } | Ty::Record(_) => "a struct".into(),
    }
}
