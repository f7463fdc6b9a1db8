//! The device statements of one configuration of a file, and the order in which inlining puts them.

use rustc_hash::FxHashMap;
use warpcheck_ptx::{Opcode, Space, Type};

use crate::body::Body;
use crate::cpp::{Function, Node, Program, Syntax};
use crate::preprocess::lexer::{self, Origin};
use crate::statement::Statement;
use crate::template::Template;

/// Inlining can double a sequence at each level, so only its start is kept.
const MOST_STEPS: usize = 1000;
const MOST_INLINING: usize = 32;

pub struct Asm<'a> {
    pub statement: &'a Statement<'a>,
    /// Its PTX, or else as much as is known of its template.
    pub body: Result<Body<'a>, Template<'a>>,
    pub node: Node<'a>,
    pub function: Option<usize>,
}

impl<'a> Asm<'a> {
    /// The body, if the rules that need whole and valid PTX can use it.
    pub fn valid_body(&self) -> Option<&Body<'a>> {
        self.body.as_ref().ok().filter(|body| body.is_valid())
    }

    /// The C++ expression of an operand.
    pub fn expression(&self, number: usize) -> Option<Node<'a>> {
        let arguments = self.node.arguments();
        arguments.get(number).copied().filter(|_| arguments.len() == self.statement.operands.len())
    }
}

/// A statement as a part of a function that holds it, or that inlines the function that does.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// Indexes [`Unit::asms`].
    pub asm: usize,
    /// The statement or call in the function itself.
    pub node: Node<'a>,
    /// It is in a branch, which the compiler may have removed.
    pub is_conditional: bool,
}

pub struct Unit<'a> {
    pub program: Program<'a>,
    pub asms: Vec<Asm<'a>>,
    /// For each function.
    pub sequences: Vec<Vec<Step<'a>>>,

    /// The index of the statement that each node stands for.
    by_node: FxHashMap<usize, usize>,
}

impl<'a> Unit<'a> {
    pub fn new(program: Program<'a>, statements: &'a [Statement<'a>]) -> Self {
        let asm = |(index, statement): (usize, &'a Statement<'a>)| {
            let node = program.source.statement(index);
            let function = program.function_of(node);
            let is_device =
                function.is_some_and(|it| program.functions[it].is_device_only()) || looks_like_ptx(statement);
            // Outside a function, a statement may hold a whole function of its own.
            let is_module = function.is_none()
                && statement.pieces.iter().any(|it| it.text.contains(".func") || it.text.contains(".entry"));
            let body = || if statement.stray.is_some() { Err(Template::default()) } else { Body::new(statement) };
            (is_device && !is_module).then(|| Asm { statement, body: body(), node, function })
        };
        let asms: Vec<Asm<'a>> = statements.iter().enumerate().filter_map(asm).collect();
        let by_node = asms.iter().enumerate().map(|(index, asm)| (asm.node.id(), index)).collect();
        let mut unit = Self { program, asms, sequences: Vec::new(), by_node };
        let mut sequences = vec![None; unit.program.functions.len()];
        (0..sequences.len()).for_each(|function| unit.inline(function, &mut sequences, 0));
        unit.sequences = sequences.into_iter().flatten().collect();
        unit
    }

    fn inline(&self, function: usize, sequences: &mut [Option<Vec<Step<'a>>>], depth: usize) {
        if sequences[function].is_some() || depth > MOST_INLINING {
            return;
        }
        // A recursive call finds this, and adds nothing.
        sequences[function] = Some(Vec::new());
        let mut steps = Vec::new();
        for &node in &self.program.functions[function].calls {
            let mut inner =
                Vec::from_iter(self.by_node.get(&node.id()).map(|&asm| Step { asm, node, is_conditional: false }));
            if let Some(callee) = self.program.callee(node).filter(|&it| self.program.functions[it].may_be_inlined()) {
                self.inline(callee, sequences, depth + 1);
                inner.extend(sequences[callee].iter().flatten().take(MOST_STEPS.saturating_sub(steps.len())));
            }
            let is_branch = |outer: Node<'_>| {
                matches!(
                    outer.kind(),
                    "if_statement" | "case_statement" | "conditional_expression" | "lambda_expression"
                )
            };
            let is_conditional = !inner.is_empty() && node.ancestors().any(is_branch);
            steps.extend(inner.into_iter().map(|step| Step {
                asm: step.asm,
                node,
                is_conditional: step.is_conditional || is_conditional,
            }));
        }
        sequences[function] = Some(steps);
    }

    pub fn function(&self, asm: &Asm<'_>) -> Option<&Function<'a>> {
        asm.function.map(|function| &self.program.functions[function])
    }

    /// The statement that a node stands for.
    pub fn asm_at(&self, node: Node<'_>) -> Option<&Asm<'a>> {
        self.by_node.get(&node.id()).map(|&index| &self.asms[index])
    }

    pub fn origin(&self, node: Node<'_>) -> Origin {
        self.program.source.origin(node)
    }
}

/// Tells PTX from x86 and Arm assembly, in a function that may run on the host.
fn looks_like_ptx(statement: &Statement<'_>) -> bool {
    const WORDS: &[&str] =
        &["sync", "async", "aligned", "arrive", "cta", "gl", "gpu", "sys", "cluster", "proxy", "uni", "wait"];
    let text = match statement.stray {
        None => Template::literal(statement.pieces).text,
        Some(_) => lexer::join(statement.tokens),
    };
    let is_ptx = |word: &str| {
        let Some((first, modifiers)) = word.split_once('.') else { return false };
        let is_known =
            |it: &str| Type::from_name(it).is_some() || Space::from_name(it).is_some() || WORDS.contains(&it);
        // Arm's vector instructions have type suffixes too, and all start with a `v`.
        let is_arm = first.starts_with(['v', 'V'])
            && Opcode::of_mnemonic(word) != Some(Opcode::Vote)
            && modifiers.split('.').count() < 3;
        word.starts_with(".reg") && !word.starts_with(".regi")
            || (!first.is_empty() && !is_arm && modifiers.split('.').any(is_known))
    };
    text.split(|it: char| !it.is_ascii_alphanumeric() && !"._:".contains(it)).any(is_ptx)
}
