//! What the C++ around the statements says: functions, calls, types, and where values and addresses come from.
//!
//! Only one file is seen, and no template is instantiated, so every answer may be "unknown". The rules then stay quiet.

mod flow;
mod names;
mod node;
pub mod places;
mod source;
pub mod types;

use std::cell::OnceCell;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
pub use tree_sitter::Node;

pub use self::names::Declaration;
use self::names::Names;
pub use self::node::Syntax;
pub use self::source::Source;

/// Of expressions, aliases and the like. Anything deeper is unknown.
const MOST_DEPTH: usize = 24;
/// How far a value or an address is followed up through callers.
const MOST_CALLERS: usize = 4;

pub struct Function<'t> {
    pub node: Node<'t>,
    pub name: &'t str,
    /// The text before its body.
    head: &'t str,
    /// Empty for a parameter with no name.
    parameters: Vec<&'t str>,
    /// In the order that they happen: a call's arguments come before it.
    pub calls: Vec<Node<'t>>,
    pub is_reached_by_kernel: bool,
    /// Each assignment or initialisation of a name, with the position.
    changes: FxHashMap<&'t str, Vec<usize>>,
    /// The names in code that could not be parsed, each with its first position.
    unparsed: FxHashMap<&'t str, usize>,
    accesses: OnceCell<Vec<places::Access<'t>>>,
    transfers: OnceCell<Vec<flow::Transfer<'t>>>,
}

impl Function<'_> {
    pub fn says(&self, word: &str) -> bool {
        self.head.split(|character: char| !character.is_alphanumeric() && character != '_').any(|it| it == word)
    }

    pub fn is_kernel(&self) -> bool {
        self.says("__global__")
    }

    pub fn is_device_only(&self) -> bool {
        self.is_kernel() || (self.says("__device__") && !self.says("__host__"))
    }

    /// Whether a name is given a value between these bytes.
    fn changes(&self, name: &str, bytes: &Range<usize>) -> bool {
        self.changes.get(name).is_some_and(|positions| positions.iter().any(|position| bytes.contains(position)))
    }

    pub fn may_be_inlined(&self) -> bool {
        !self.is_kernel() && !self.says("__noinline__") && !self.says("noinline")
    }
}

pub struct Program<'t> {
    pub source: &'t Source<'t>,
    /// In the order of the text. A lambda or a local class counts as a part of the function that holds it.
    pub functions: Vec<Function<'t>>,
    names: Names<'t>,
    by_name: FxHashMap<&'t str, Vec<usize>>,
    /// By the name that is called.
    calls: FxHashMap<&'t str, Vec<Node<'t>>>,
}

impl<'t> Program<'t> {
    pub fn new(source: &'t Source<'t>) -> Self {
        let (by_name, calls) = Default::default();
        let mut program = Self { source, functions: Vec::new(), names: Names::default(), by_name, calls };
        let mut ancestors: Vec<Node<'t>> = Vec::new();
        for node in source.tree.root_node().descendants().filter(Node::is_named) {
            while ancestors.pop_if(|outer| !outer.holds(node)).is_some() {}
            program.names.add(node, &ancestors, &source.text);
            let function = program.function_of(node);
            match (node.kind(), function) {
                ("function_definition", None) => program.add_function(node),
                ("call_expression", Some(function)) => {
                    program.calls.entry(program.called_name(node)).or_default().push(node);
                    program.functions[function].calls.push(node);
                }
                (_, Some(function)) => program.note_names(function, node, &ancestors),
                _ => {}
            }
            ancestors.push(node);
        }
        program.functions.iter_mut().for_each(|function| function.calls.sort_by_key(Node::end_byte));
        program.mark_reached();
        program
    }

    fn add_function(&mut self, node: Node<'t>) {
        let layers = node.field("declarator").into_iter().flat_map(names::layers);
        let Some((signature, body)) =
            layers.filter(|it| it.kind() == "function_declarator").last().zip(node.field("body"))
        else {
            return;
        };
        let name_of = |node: Node<'t>| {
            let name = node.field("declarator").and_then(|declarator| names::layers(declarator).last());
            name.map_or("", |name| self.last_name(name))
        };
        let parameters = signature.field("parameters").map(Syntax::parts).unwrap_or_default();
        let function = Function {
            node,
            name: name_of(signature),
            head: &self.source.text[node.start_byte()..body.start_byte()],
            parameters: parameters.into_iter().map(name_of).collect(),
            calls: Vec::new(),
            is_reached_by_kernel: false,
            changes: FxHashMap::default(),
            unparsed: FxHashMap::default(),
            accesses: OnceCell::new(),
            transfers: OnceCell::new(),
        };
        self.by_name.entry(function.name).or_default().push(self.functions.len());
        self.functions.push(function);
    }

    fn note_names(&mut self, function: usize, node: Node<'t>, ancestors: &[Node<'t>]) {
        let changed = match node.kind() {
            "assignment_expression" => node.field("left"),
            "update_expression" => node.field("argument"),
            "init_declarator" => names::layers(node).last(),
            _ => None,
        };
        let (text, function) = (&self.source.text, &mut self.functions[function]);
        if let Some(name) = changed {
            function.changes.entry(&text[name.byte_range()]).or_default().push(node.start_byte());
        }
        if node.kind().ends_with("identifier") && ancestors.last().is_some_and(Node::is_error) {
            function.unparsed.entry(&text[node.byte_range()]).or_insert(node.start_byte());
        }
    }

    fn mark_reached(&mut self) {
        let mut pending: Vec<usize> = (0..self.functions.len()).filter(|&it| self.functions[it].is_kernel()).collect();
        let mut seen = FxHashSet::default();
        while let Some(function) = pending.pop() {
            self.functions[function].is_reached_by_kernel = true;
            let called = self.functions[function].calls.iter().map(|&call| self.called_name(call));
            pending.extend(called.filter(|name| seen.insert(*name)).flat_map(|name| self.functions_named(name)));
        }
    }

    pub fn text(&self, node: Node<'_>) -> &'t str {
        &self.source.text[node.byte_range()]
    }

    /// Its text with no spaces, for comparing expressions.
    fn compact(&self, node: Node<'_>) -> String {
        self.text(node).replace(' ', "")
    }

    pub fn function_of(&self, node: Node<'_>) -> Option<usize> {
        let index = self.functions.partition_point(|it| it.node.start_byte() <= node.start_byte()).checked_sub(1)?;
        self.functions[index].node.holds(node).then_some(index)
    }

    fn functions_named(&self, name: &str) -> &[usize] {
        self.by_name.get(name).map_or(&[], |all| all)
    }

    /// The function that a call goes to, if only one has its name and may take that many arguments.
    pub fn callee(&self, call: Node<'_>) -> Option<usize> {
        let fits = |&&function: &&usize| self.functions[function].parameters.len() >= call.arguments().len();
        let mut candidates = self.functions_named(self.called_name(call)).iter().filter(fits);
        candidates.next().copied().filter(|_| candidates.next().is_none())
    }

    /// The calls that may go to a function.
    pub fn callers(&self, function: usize) -> &[Node<'t>] {
        self.calls.get(self.functions[function].name).map_or(&[], |all| all)
    }

    /// Without its scope, its object and its template arguments.
    pub fn called_name(&self, call: Node<'_>) -> &'t str {
        call.field("function").map_or("", |callee| self.last_name(callee))
    }

    fn last_name(&self, node: Node<'_>) -> &'t str {
        let inner = std::iter::successors(Some(node), |outer| outer.field("name").or(outer.field("field")));
        self.text(inner.last().unwrap_or(node))
    }

    /// Of a name where it is used.
    pub fn declaration(&self, name: Node<'_>) -> Option<Declaration<'t>> {
        self.declaration_of(self.text(name), name)
    }

    pub fn declaration_of(&self, name: &str, place: Node<'_>) -> Option<Declaration<'t>> {
        let found = self.names.find(name, place)?;
        // Code that could not be parsed may hide a nearer declaration.
        let unparsed = self.function_of(place).and_then(|function| self.functions[function].unparsed.get(name));
        unparsed.is_none_or(|&position| position > place.start_byte()).then_some(found)
    }

    /// The argument that a call passes for the parameter with this name.
    fn argument_for(&self, function: usize, parameter: &str, call: Node<'t>) -> Option<Node<'t>> {
        let position = self.functions[function].parameters.iter().position(|name| *name == parameter)?;
        call.arguments().get(position).copied()
    }

    /// The expression inside any parentheses and casts.
    pub fn without_casts(&self, mut node: Node<'t>) -> Node<'t> {
        loop {
            node = node.without_parentheses();
            let inner = match (node.kind(), &node.arguments()[..]) {
                ("cast_expression", _) => node.field("value"),
                ("call_expression", &[only]) if self.is_cast(node) => Some(only),
                _ => None,
            };
            let Some(inner) = inner else { return node };
            node = inner;
        }
    }

    /// The loops around a node, the innermost first. A macro's `do { } while (0)` is none.
    pub fn loops_around(&self, node: Node<'t>) -> impl Iterator<Item = Node<'t>> {
        let runs_once = |it: Node<'t>| {
            it.field("condition").is_some_and(|it| matches!(self.text(it.without_parentheses()), "0" | "false"))
        };
        node.ancestors().filter(move |&outer| outer.is_loop() && !runs_once(outer))
    }

    /// Whether two nodes lie in different branches of one `if` or `?:`.
    pub fn are_exclusive(&self, first: Node<'t>, second: Node<'t>) -> bool {
        let Some(common) = first.ancestors().find(|outer| outer.holds(second)) else { return false };
        let branch = |name| common.field(name).is_some_and(|branch| branch.holds(first) || branch.holds(second));
        branch("consequence") && branch("alternative")
    }
}
