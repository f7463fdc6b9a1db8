//! The types of expressions, as far as a constraint letter cares. Sizes are those of 64-bit Linux.

use super::{Declaration, MOST_DEPTH, Node, Program, Syntax, names};

#[derive(Clone, Debug, PartialEq)]
pub enum Ty<'t> {
    Integer {
        bytes: u32,
        is_signed: bool,
    },
    Float {
        bytes: u32,
    },
    /// Or an array. What it points to may be unknown.
    Pointer(Option<Box<Ty<'t>>>),
    /// Such as `float4`, with the type of its members.
    Vector(Box<Ty<'t>>),
    /// `__half`, `__nv_bfloat16` or a pair of them.
    Half {
        bytes: u32,
    },
    /// With its body.
    Record(Node<'t>),
}

const INT: Ty<'_> = signed(4);
const BOOL: Ty<'_> = unsigned(1);

const fn signed(bytes: u32) -> Ty<'static> {
    Ty::Integer { bytes, is_signed: true }
}

const fn unsigned(bytes: u32) -> Ty<'static> {
    Ty::Integer { bytes, is_signed: false }
}

impl<'t> Ty<'t> {
    fn pointer(to: Option<Self>) -> Self {
        Ty::Pointer(to.map(Box::new))
    }

    fn pointee(self) -> Option<Self> {
        if let Ty::Pointer(to) = self { to.map(|to| *to) } else { None }
    }

    fn promoted(self) -> Option<Self> {
        match self {
            Ty::Integer { bytes: ..4, .. } => Some(INT),
            Ty::Integer { .. } | Ty::Float { .. } => Some(self),
            _ => None,
        }
    }

    /// C++'s usual arithmetic conversions.
    fn common(self, other: Self) -> Option<Self> {
        let rank = |ty: &Self| match *ty {
            Ty::Integer { bytes, is_signed } => (false, bytes, !is_signed),
            Ty::Float { bytes } => (true, bytes, false),
            _ => (false, 0, false),
        };
        Some(std::cmp::max_by_key(self.promoted()?, other.promoted()?, rank))
    }
}

impl<'t> Program<'t> {
    pub fn type_of(&self, expression: Node<'t>) -> Option<Ty<'t>> {
        self.expression(expression, 0)
    }

    /// An integer variable that keeps an arithmetic expression from being a constant.
    pub fn run_time_part(&self, expression: Node<'t>) -> Option<Node<'t>> {
        let mut pending = vec![expression];
        while let Some(node) = pending.pop().map(Syntax::without_parentheses) {
            let is_variable = |it: Declaration<'t>| match it.node.kind() {
                "declaration" => self.function_of(it.node).is_some() && !self.text(it.node).contains("const"),
                _ => it.is_parameter() && it.scope.kind() == "function_definition",
            };
            match (node.kind(), node.operator()) {
                ("binary_expression", "+" | "-" | "*" | "/" | "<<") => pending.extend(node.parts()),
                ("identifier", _)
                    if matches!(self.type_of(node), Some(Ty::Integer { .. }))
                        && self.declaration(node).is_some_and(is_variable) =>
                {
                    return Some(node);
                }
                _ => {}
            }
        }
        None
    }

    pub(super) fn is_cast(&self, call: Node<'t>) -> bool {
        self.called_name(call).ends_with("_cast") || self.cast_type(call, 0).is_some()
    }

    fn expression(&self, node: Node<'t>, depth: usize) -> Option<Ty<'t>> {
        let (node, depth) = (node.without_parentheses(), deeper(depth)?);
        let part = |name| self.expression(node.field(name)?, depth);
        match (node.kind(), node.operator()) {
            _ if node.has_error() => None,
            ("identifier", _) => self.declared(self.declaration(node).filter(|it| !declares_type(it))?, depth),
            ("number_literal", _) => literal(&self.text(node).to_lowercase()),
            ("true" | "false", _) | ("unary_expression", "!") => Some(BOOL),
            ("char_literal", _) => Some(signed(1)),
            ("sizeof_expression", _) => Some(unsigned(8)),
            ("cast_expression", _) => self.descriptor(node.field("type")?, depth),
            ("pointer_expression", "&") => Some(Ty::pointer(part("argument"))),
            ("pointer_expression" | "subscript_expression", _) => part("argument")?.pointee(),
            ("unary_expression", _) => part("argument")?.promoted(),
            ("update_expression", _) => part("argument"),
            ("binary_expression", "<" | ">" | "<=" | ">=" | "==" | "!=" | "&&" | "||") => {
                part("left").and(part("right")).map(|_| BOOL)
            }
            ("binary_expression", "<<" | ">>") => part("left")?.promoted(),
            ("binary_expression", operator) => match (part("left")?, part("right")) {
                (Ty::Pointer(_), Some(Ty::Pointer(_))) => Some(signed(8)),
                (Ty::Pointer(_), None) if operator == "-" => None,
                (pointer @ Ty::Pointer(_), _) | (_, Some(pointer @ Ty::Pointer(_))) => Some(pointer),
                (left, right) => left.common(right?),
            },
            ("conditional_expression", _) => {
                let (first, second) = (part("consequence")?, part("alternative")?);
                if first == second { Some(first) } else { first.common(second) }
            }
            ("field_expression", _) => self.member(node, depth),
            ("call_expression", _) => self.cast_type(node, depth).or_else(|| self.result(node, depth)),
            _ => None,
        }
    }

    fn member(&self, access: Node<'t>, depth: usize) -> Option<Ty<'t>> {
        let object = access.field("argument")?;
        if matches!(self.text(object), "threadIdx" | "blockIdx" | "blockDim" | "gridDim") {
            return Some(unsigned(4));
        }
        let ty = self.expression(object, depth)?;
        match if access.operator() == "->" { ty.pointee()? } else { ty } {
            Ty::Vector(element) => Some(*element),
            Ty::Record(body) => {
                let members = self.names.all(self.text(access.field("field")?));
                self.declared(*members.iter().find(|member| member.scope == body)?, depth)
            }
            _ => None,
        }
    }

    /// Of `static_cast<T>(x)`, `T(x)` or `(T)(x)`, all of which the grammar reads as calls.
    fn cast_type(&self, call: Node<'t>, depth: usize) -> Option<Ty<'t>> {
        let callee = call.field("function")?.without_parentheses();
        match self.called_name(call) {
            "static_cast" | "reinterpret_cast" | "const_cast" => self.descriptor(*callee.arguments().first()?, depth),
            _ => self.specifier(callee, depth),
        }
    }

    fn result(&self, call: Node<'t>, depth: usize) -> Option<Ty<'t>> {
        match self.called_name(call) {
            name if name.starts_with("__cvta_generic_to_") => Some(unsigned(8)),
            "__float_as_uint" => Some(unsigned(4)),
            "__float_as_int" => Some(INT),
            "__uint_as_float" | "__int_as_float" | "__half2float" => Some(Ty::Float { bytes: 4 }),
            "__half_as_ushort" => Some(unsigned(2)),
            // A method, or a function in a namespace, may be another with the same name.
            _ if call.field("function")?.kind() != "identifier" => None,
            _ => {
                let function = self.functions[self.callee(call)?].node;
                let base = self.specifier(function.field("type")?, depth);
                let outer =
                    names::layers(function.field("declarator")?).take_while(|it| it.kind() != "function_declarator");
                derive(base, outer).filter(|_| !function.has_error())
            }
        }
    }

    fn declared(&self, declaration: Declaration<'t>, depth: usize) -> Option<Ty<'t>> {
        let (node, depth) = (declaration.node, deeper(depth)?);
        let specifier = node.field("type").filter(|_| !node.has_error())?;
        match specifier.kind() {
            "placeholder_type_specifier" => self.expression(declaration.initialiser()?, depth),
            "type_descriptor" => self.descriptor(specifier, depth),
            _ => derive(self.specifier(specifier, depth), declaration.layers()),
        }
    }

    fn descriptor(&self, node: Node<'t>, depth: usize) -> Option<Ty<'t>> {
        derive(self.specifier(node.field("type")?, depth), node.field("declarator").into_iter().flat_map(names::layers))
    }

    fn specifier(&self, node: Node<'t>, depth: usize) -> Option<Ty<'t>> {
        let text = self.text(node);
        match node.kind() {
            "primitive_type" | "sized_type_specifier" => built_in(text),
            "qualified_identifier" => {
                built_in(text.trim_start_matches("::").trim_start_matches("cuda::").strip_prefix("std::")?)
            }
            "struct_specifier" | "class_specifier" | "union_specifier" => node.field("body").map(Ty::Record),
            "type_identifier" | "identifier" => match self.names.find(text, node) {
                None => built_in(text),
                Some(it) if it.node.kind().ends_with("_specifier") => self.specifier(it.node, deeper(depth)?),
                Some(it) => self.declared(Some(it).filter(declares_type)?, depth),
            },
            _ => None,
        }
    }
}

fn deeper(depth: usize) -> Option<usize> {
    (depth < MOST_DEPTH).then_some(depth + 1)
}

fn declares_type(declaration: &Declaration<'_>) -> bool {
    matches!(declaration.node.kind(), "type_definition" | "alias_declaration")
}

/// Applies a declarator's `*`s and `[]`s.
fn derive<'t>(base: Option<Ty<'t>>, layers: impl Iterator<Item = Node<'t>>) -> Option<Ty<'t>> {
    layers.fold(base, |ty, layer| match layer.kind().trim_start_matches("abstract_") {
        "pointer_declarator" | "array_declarator" => Some(Ty::pointer(ty)),
        "function_declarator" => None,
        _ => ty,
    })
}

fn built_in(name: &str) -> Option<Ty<'static>> {
    let words: Vec<&str> = name.split(' ').filter(|word| !matches!(*word, "const" | "volatile")).collect();
    let integer = |bytes| {
        Some(Ty::Integer { bytes, is_signed: !words.iter().any(|word| word.trim_start_matches('_').starts_with('u')) })
    };
    match words.iter().copied().filter(|word| !matches!(*word, "signed" | "unsigned" | "int")).collect::<Vec<_>>()[..] {
        ["bool"] => Some(BOOL),
        ["size_t"] => Some(unsigned(8)),
        ["char" | "uchar" | "int8_t" | "uint8_t"] => integer(1),
        ["short" | "ushort" | "int16_t" | "uint16_t"] => integer(2),
        [] | ["uint" | "int32_t" | "uint32_t"] => integer(4),
        ["long", "long"] | ["long" | "ulong" | "longlong" | "ulonglong" | "int64_t" | "uint64_t"] => integer(8),
        ["intptr_t" | "uintptr_t" | "ptrdiff_t" | "ssize_t"] => integer(8),
        ["__int128" | "__int128_t" | "__uint128_t"] => integer(16),
        ["float"] => Some(Ty::Float { bytes: 4 }),
        ["double"] => Some(Ty::Float { bytes: 8 }),
        ["half" | "__half" | "nv_bfloat16" | "__nv_bfloat16"] => Some(Ty::Half { bytes: 2 }),
        ["half2" | "__half2" | "nv_bfloat162" | "__nv_bfloat162"] => Some(Ty::Half { bytes: 4 }),
        [vector] => {
            let element =
                vector.strip_suffix(['1', '2', '3', '4']).filter(|it| it.bytes().all(|it| it.is_ascii_lowercase()));
            Some(Ty::Vector(Box::new(built_in(element?)?)))
        }
        _ => None,
    }
}

fn literal(text: &str) -> Option<Ty<'static>> {
    let text = text.trim_start_matches(['-', '+']).replace('\'', "");
    let (digits, radix) =
        [("0x", 16), ("0b", 2), ("", 10)].iter().find_map(|&(it, radix)| Some((text.strip_prefix(it)?, radix)))?;
    if radix == 10 && digits.contains(['.', 'e']) {
        let number = digits.trim_end_matches('f');
        return number.parse::<f64>().ok().map(|_| Ty::Float { bytes: if number == digits { 8 } else { 4 } });
    }
    let number = digits.trim_end_matches(['u', 'l']);
    let (value, suffix) = (u64::from_str_radix(number, radix).ok()?, &digits[number.len()..]);
    let may_be_unsigned = suffix.contains('u') || text.starts_with('0');
    let is_narrow = !suffix.contains('l') && value <= if may_be_unsigned { u32::MAX.into() } else { i32::MAX as u64 };
    let bytes = if is_narrow { 4 } else { 8 };
    Some(Ty::Integer { bytes, is_signed: !suffix.contains('u') && value >> (8 * bytes - 1) == 0 })
}
