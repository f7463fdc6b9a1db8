//! Where values are copied to. Copies are what lets the compiler give two operands one register.

use super::{MOST_CALLERS, MOST_DEPTH, Node, Program, Syntax};

/// An assignment or initialisation, in terms of the text of its sides.
pub(super) struct Transfer<'t> {
    to: String,
    from: String,
    node: Node<'t>,
}

/// What a `return` assigns to.
const RESULT: &str = "return";
/// The calls that one question may visit.
const MOST_VISITS: usize = 200;

impl<'t> Program<'t> {
    /// Whether something may have given the lvalue a value before this place.
    pub fn may_hold_value(&self, lvalue: Node<'t>) -> bool {
        let name = lvalue.descendants().find(|node| node.kind() == "identifier");
        let Some((name, declaration)) = name.and_then(|name| Some((name, self.declaration(name)?))) else {
            return true;
        };
        let Some(function) = self.function_of(declaration.node) else { return true };
        let is_earlier_use = |node: Node<'t>| {
            (declaration.node.end_byte()..self.statement_start(name)).contains(&node.start_byte())
                && self.text(node) == self.text(name)
        };
        declaration.is_parameter()
            || declaration.initialiser().is_some()
            || self.functions[function].node.descendants().any(is_earlier_use)
    }

    fn statement_start(&self, node: Node<'t>) -> usize {
        node.ancestors().find(|outer| outer.kind() == "expression_statement").unwrap_or(node).start_byte()
    }

    /// Whether a loop can end only when the value of `load` changes. `output` is where an asm statement puts that.
    pub fn waits_for(&self, repeat: Node<'t>, load: Node<'t>, output: Option<Node<'t>>) -> bool {
        let Some((condition, function)) = repeat.field("condition").zip(self.function_of(repeat)) else { return false };
        let assigned = load.parent().filter(|it| it.operator() == "=").and_then(|it| it.field("left"));
        let result = output.or(assigned).map(|it| self.value(it));
        let names = || condition.descendants().filter(|it| it.kind() == "identifier").map(|it| self.text(it));
        let is_result = |name: &str| result.as_deref() == Some(name);
        let is_steady = |name| is_result(name) || !self.functions[function].changes(name, &repeat.byte_range());
        (condition.holds(load) || names().any(is_result)) && names().all(is_steady)
    }

    /// The copy or call by which an output's value may come round to be this input.
    pub fn feedback(&self, statement: Node<'t>, output: Node<'t>, input: Node<'t>) -> Option<Node<'t>> {
        let mut visits = 0;
        self.feeds(statement, self.value(output), self.value(input), 0, &mut visits)
    }

    fn feeds(&self, at: Node<'t>, output: String, input: String, depth: usize, visits: &mut usize) -> Option<Node<'t>> {
        *visits += 1;
        let function = self.function_of(at).filter(|_| depth <= MOST_CALLERS && *visits <= MOST_VISITS)?;
        let transfers =
            self.functions[function].transfers.get_or_init(|| self.transfers(self.functions[function].node));
        let outputs = spread((output, at), transfers, |it| (&it.from, &it.to));
        let inputs = spread((input.clone(), at), transfers, |it| (&it.to, &it.from));
        // `y = c ? f(x) : x` joins them as well as `x = f(x)` does.
        let joins = |it: &&Transfer<'t>| it.from == input && outputs.iter().any(|(_, node)| *node == it.node);
        let meeting = outputs.iter().find(|(value, _)| inputs.iter().any(|(other, _)| other == value));
        if let Some(node) = meeting.map(|(_, node)| *node).or(transfers.iter().find(joins).map(|it| it.node)) {
            return Some(node);
        }
        self.callers(function).iter().find_map(|&call| {
            let outside = |(value, _): &(String, Node<'t>)| {
                let (root, rest) = value.split_at(value.find(['.', '[', '-']).unwrap_or(value.len()));
                let (star, root) = root.split_at(usize::from(root.starts_with('*')));
                let passed = self.value(if root == RESULT { call } else { self.argument_for(function, root, call)? });
                Some(format!("{star}{passed}{rest}").replace("*&", ""))
            };
            let escapes = |(value, _): &&(String, Node<'t>)| value.starts_with(RESULT) || self.is_callers(value, at);
            let inputs: Vec<String> = inputs.iter().filter_map(outside).collect();
            outputs.iter().filter(escapes).filter_map(outside).find_map(|output| {
                inputs.iter().find_map(|input| self.feeds(call, output.clone(), input.clone(), depth + 1, visits))
            })
        })
    }

    /// Whether an lvalue is reached through a reference or a pointer.
    fn is_callers(&self, value: &str, at: Node<'t>) -> bool {
        let root = value.trim_start_matches('*').split(['.', '[', '-']).next().unwrap_or(value);
        self.declaration_of(root, at).is_some_and(|declaration| declaration.layers().count() > 1)
    }

    fn value(&self, node: Node<'t>) -> String {
        self.compact(self.without_casts(node))
    }

    fn transfers(&self, function: Node<'t>) -> Vec<Transfer<'t>> {
        let mut transfers = Vec::new();
        for node in function.descendants() {
            let (to, from) = match (node.kind(), node.operator()) {
                ("assignment_expression", "=") => {
                    (node.field("left").map(|left| self.value(left)), node.field("right"))
                }
                ("init_declarator", _) => {
                    (super::names::layers(node).last().map(|name| self.compact(name)), node.field("value"))
                }
                ("return_statement", _) => (Some(RESULT.into()), node.named_child(0)),
                _ => continue,
            };
            let Some((to, from)) = to.zip(from.map(Syntax::without_parentheses)) else { continue };
            let sources = match from.kind() {
                "conditional_expression" => [from.field("consequence"), from.field("alternative")],
                _ => [Some(from), None],
            };
            transfers.extend(sources.into_iter().flatten().map(|from| Transfer {
                to: to.clone(),
                from: self.value(from),
                node,
            }));
        }
        transfers
    }
}

/// All that `start` is copied along to, each with the copy. Copying a struct copies its members.
fn spread<'t, 'a>(
    start: (String, Node<'t>),
    transfers: &'a [Transfer<'t>],
    direction: impl Fn(&'a Transfer<'t>) -> (&'a String, &'a String),
) -> Vec<(String, Node<'t>)> {
    let (mut reached, mut next) = (vec![start], 0);
    while let Some((value, _)) = reached.get(next).filter(|_| next < MOST_DEPTH).cloned() {
        for transfer in transfers {
            let (from, to) = direction(transfer);
            let member = value.strip_prefix(from).filter(|rest| rest.is_empty() || rest.starts_with('.'));
            let new =
                member.map(|member| format!("{to}{member}")).filter(|new| reached.iter().all(|(old, _)| old != new));
            reached.extend(new.map(|new| (new, transfer.node)));
        }
        next += 1;
    }
    reached
}
