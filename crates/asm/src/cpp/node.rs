//! Small questions about the nodes of a syntax tree.

use tree_sitter::Node;

pub trait Syntax<'t>: Copy {
    fn field(self, name: &str) -> Option<Node<'t>>;
    fn parts(self) -> Vec<Node<'t>>;
    /// From its parent outwards.
    fn ancestors(self) -> impl Iterator<Item = Node<'t>>;
    /// Itself and all that it holds, in the order of the text.
    fn descendants(self) -> impl Iterator<Item = Node<'t>>;
    fn holds(self, other: Node<'_>) -> bool;
    /// Such as `*` or `+=`.
    fn operator(self) -> &'t str;
    fn is_loop(self) -> bool;
    fn without_parentheses(self) -> Node<'t>;
    /// Of a call.
    fn arguments(self) -> Vec<Node<'t>>;
}

impl<'t> Syntax<'t> for Node<'t> {
    fn field(self, name: &str) -> Option<Node<'t>> {
        self.child_by_field_name(name)
    }

    fn parts(self) -> Vec<Node<'t>> {
        self.named_children(&mut self.walk()).collect()
    }

    fn ancestors(self) -> impl Iterator<Item = Node<'t>> {
        std::iter::successors(self.parent(), Node::parent)
    }

    fn descendants(self) -> impl Iterator<Item = Node<'t>> {
        let mut cursor = self.walk();
        std::iter::successors(Some(self), move |_| {
            if !cursor.goto_first_child() {
                while !cursor.goto_next_sibling() {
                    cursor.goto_parent().then_some(())?;
                }
            }
            Some(cursor.node())
        })
    }

    fn holds(self, other: Node<'_>) -> bool {
        self.start_byte() <= other.start_byte() && other.end_byte() <= self.end_byte()
    }

    fn operator(self) -> &'t str {
        self.field("operator").map_or("", |operator| operator.kind())
    }

    fn is_loop(self) -> bool {
        matches!(self.kind(), "for_statement" | "for_range_loop" | "while_statement" | "do_statement")
    }

    fn without_parentheses(mut self) -> Node<'t> {
        while self.kind() == "parenthesized_expression"
            && let Some(inner) = self.named_child(0)
        {
            self = inner;
        }
        self
    }

    fn arguments(self) -> Vec<Node<'t>> {
        self.field("arguments").map(Syntax::parts).unwrap_or_default()
    }
}
