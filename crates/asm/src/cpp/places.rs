//! Addresses, in a form in which two spellings of one place compare equal, and the plain accesses to them.

use rustc_hash::FxHashSet;

use super::{MOST_CALLERS, MOST_DEPTH, Node, Program, Syntax};

/// The calls that one address is followed through.
const MOST_USES: usize = 64;

/// `&tile[i + 1]` and `tile + 1 + i` both have the root `tile` and the terms `1` and `i`.
#[derive(Clone, PartialEq, Eq)]
pub struct Place {
    pub root: String,
    pub terms: Vec<String>,
}

impl Place {
    fn plus(mut self, terms: impl IntoIterator<Item = String>) -> Self {
        self.terms.extend(terms.into_iter().filter(|term| term != "0"));
        self.terms.sort();
        self
    }
}

/// A load or store that the compiler knows of.
pub struct Access<'t> {
    pub node: Node<'t>,
    pub place: Place,
    pub writes: bool,
    /// Where in the text it happens. A store follows its right side.
    pub moment: usize,
}

impl<'t> Program<'t> {
    /// The place that an operand points to, as seen at its statement and at each call that leads there.
    pub fn uses_of_address(&self, statement: Node<'t>, operand: Node<'t>) -> Vec<(Node<'t>, Place)> {
        let (mut uses, mut next) = (vec![(statement, self.address(operand, 0), 0)], 0);
        while let Some((at, place, depth)) = uses.get(next).filter(|_| next < MOST_USES).cloned() {
            next += 1;
            let Some(function) = self.function_of(at).filter(|_| depth < MOST_CALLERS) else { continue };
            for &call in self.callers(function) {
                let passed = |name: &str| self.argument_for(function, name, call);
                let root = match place.root.strip_prefix('&') {
                    Some(reference) => passed(reference).map(|argument| self.place(argument, 0)),
                    None => passed(&place.root).map(|argument| self.address(argument, 0)),
                };
                let term = |term: &String| passed(term).map_or(vec![format!("{function}:{term}")], |it| self.terms(it));
                uses.extend(root.map(|root| (call, root.plus(place.terms.iter().flat_map(term)), depth + 1)));
            }
        }
        uses.into_iter().map(|(at, place, _)| (at, place)).collect()
    }

    /// A `volatile` access is not plain.
    pub fn plain_accesses(&self, function: usize) -> &[Access<'t>] {
        self.functions[function].accesses.get_or_init(|| self.find_accesses(self.functions[function].node))
    }

    /// The place that a pointer points to.
    pub fn target(&self, pointer: Node<'t>) -> Place {
        self.address(pointer, 0)
    }

    fn find_accesses(&self, function: Node<'t>) -> Vec<Access<'t>> {
        let is_address = |node: &Node<'t>| node.kind() == "pointer_expression" && node.operator() == "&";
        let exposed = function.descendants().filter(is_address).filter_map(|it| it.field("argument"));
        let exposed: FxHashSet<&str> = exposed.map(|it| self.text(it)).collect();
        let is_lvalue = |node: &Node<'t>| match (node.kind(), node.operator()) {
            ("subscript_expression", _) | ("pointer_expression", "*") | ("field_expression", "->") => true,
            ("identifier", _) => exposed.contains(self.text(*node)) || self.is_in_memory(*node),
            _ => false,
        };
        let access = |node: Node<'t>| {
            let is_part = |outer: &Node<'t>| outer.kind() == "parenthesized_expression" || outer.operator() == ".";
            let node = node.ancestors().take_while(is_part).last().unwrap_or(node);
            let parent = node.parent()?;
            let initialises = parent.kind() == "init_declarator" && parent.field("declarator") == Some(node);
            let writes = initialises
                || parent.kind() == "update_expression"
                || (parent.kind() == "assignment_expression" && parent.field("left") == Some(node));
            let is_accessed = !is_address(&parent)
                && parent.kind() != "sizeof_expression"
                && (initialises || parent.field("declarator") != Some(node))
                && (parent.kind() != "subscript_expression" || parent.field("argument") != Some(node));
            let moment = if writes { parent } else { node }.end_byte();
            (is_accessed && !self.is_volatile(node)).then(|| Access {
                node,
                place: self.place(node, 0),
                writes,
                moment,
            })
        };
        let mut accesses: Vec<_> = function.descendants().filter(is_lvalue).filter_map(access).collect();
        accesses.sort_by_key(|access| access.moment);
        accesses
    }

    /// Whether a place is spelt with a variable that changes between these bytes of a function.
    pub fn changes_in(&self, place: &Place, function: usize, bytes: std::ops::Range<usize>) -> bool {
        let parts = place.terms.iter().chain(Some(&place.root).filter(|root| !root.starts_with('&')));
        let words = parts.flat_map(|part| part.split(|it: char| !it.is_alphanumeric() && !"_.".contains(it)));
        words
            .flat_map(|word| [word, word.split('.').next().unwrap_or(word)])
            .any(|name| self.functions[function].changes(name, &bytes))
    }

    /// Whether the variable is a scalar that does not live in registers.
    fn is_in_memory(&self, name: Node<'t>) -> bool {
        self.names.find(self.text(name), name).is_some_and(|it| {
            let is_global = it.node.kind() == "declaration" && self.function_of(it.node).is_none();
            let is_shared = it.node.kind() == "declaration" && self.text(it.node).contains("__shared__");
            !it.has_layer("array_declarator") && (is_global || is_shared || it.has_layer("reference_declarator"))
        })
    }

    fn is_volatile(&self, lvalue: Node<'t>) -> bool {
        let name = lvalue.descendants().find(|node| node.kind() == "identifier");
        let declaration = name.and_then(|name| self.declaration(name));
        [Some(lvalue), declaration.map(|it| it.node)].into_iter().flatten().any(|it| self.text(it).contains("volatile"))
    }

    fn address(&self, pointer: Node<'t>, depth: usize) -> Place {
        let node = self.without_casts(pointer);
        let part = |name| node.field(name).filter(|_| depth < MOST_DEPTH);
        let followed = match (node.kind(), node.operator()) {
            ("pointer_expression", "&") => part("argument").map(|lvalue| self.place(lvalue, depth + 1)),
            ("binary_expression", "+") => part("left")
                .zip(part("right"))
                .map(|(left, right)| self.address(left, depth + 1).plus(self.terms(right))),
            ("call_expression", _) if depth < MOST_DEPTH => {
                self.converted(node).map(|inner| self.address(inner, depth + 1))
            }
            ("identifier", _) if depth < MOST_DEPTH => {
                self.only_value(node).map(|value| self.address(value, depth + 1))
            }
            _ => None,
        };
        followed.unwrap_or_else(|| Place { root: self.compact(node), terms: Vec::new() })
    }

    /// The pointer that a call turns into an address of another state space.
    fn converted(&self, call: Node<'t>) -> Option<Node<'t>> {
        let [pointer] = call.arguments()[..] else { return None };
        let converts = |call: &Node<'t>| {
            self.called_name(*call).starts_with("__cvta_") || self.source.conversions.contains(&call.start_byte())
        };
        let wraps = || self.callee(call).is_some_and(|callee| self.functions[callee].calls.iter().any(converts));
        (converts(&call) || wraps()).then_some(pointer)
    }

    fn place(&self, lvalue: Node<'t>, depth: usize) -> Place {
        let node = lvalue.without_parentheses();
        let Some(inner) = node.field("argument").filter(|_| depth < MOST_DEPTH) else {
            return Place { root: format!("&{}", self.compact(node)), terms: Vec::new() };
        };
        let base = if node.operator() == "." { self.place(inner, depth + 1) } else { self.address(inner, depth + 1) };
        let index = node.field("indices").and_then(|indices| indices.named_child(0));
        base.plus(index.map(|index| self.terms(index)).unwrap_or_default())
            .plus(node.field("field").map(|it| format!(".{}", self.text(it))))
    }

    fn terms(&self, sum: Node<'t>) -> Vec<String> {
        let (mut terms, mut pending) = (Vec::new(), vec![sum]);
        while let Some(node) = pending.pop().map(Syntax::without_parentheses) {
            match (node.kind(), node.operator()) {
                ("binary_expression", "+") => pending.extend(node.parts()),
                _ => terms.push(self.compact(node)),
            }
        }
        terms
    }

    /// The initialiser of a local variable that nothing changes afterwards.
    fn only_value(&self, name: Node<'t>) -> Option<Node<'t>> {
        let declaration = self.declaration(name).filter(|it| !it.has_layer("array_declarator"))?;
        let later = declaration.declarator.end_byte()..declaration.scope.end_byte();
        let is_changed = self.functions[self.function_of(declaration.node)?].changes(self.text(name), &later);
        declaration.initialiser().filter(|_| !is_changed)
    }
}
