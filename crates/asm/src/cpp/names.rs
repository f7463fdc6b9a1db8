//! What each name is declared as.

use rustc_hash::FxHashMap;
use tree_sitter::Node;

use super::Syntax;

#[derive(Clone, Copy)]
pub struct Declaration<'t> {
    /// The declaration, parameter, alias or struct.
    pub node: Node<'t>,
    /// The part that holds this name, with its `*`s, `[]`s and initialiser.
    pub declarator: Node<'t>,
    pub scope: Node<'t>,
}

impl<'t> Declaration<'t> {
    pub fn initialiser(&self) -> Option<Node<'t>> {
        let value = self.declarator.field("value").or(self.node.field("value"))?;
        match (value.kind(), &value.parts()[..]) {
            ("initializer_list" | "argument_list", &[only]) => Some(only),
            _ => Some(value),
        }
    }

    pub fn is_parameter(&self) -> bool {
        self.node.kind().ends_with("parameter_declaration")
    }

    /// The declarator and those inside it, the name last.
    pub fn layers(&self) -> impl Iterator<Item = Node<'t>> + use<'t> {
        layers(self.declarator)
    }

    pub fn has_layer(&self, kind: &str) -> bool {
        self.layers().any(|layer| layer.kind() == kind)
    }
}

pub(super) fn layers(declarator: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(Some(declarator), |layer| match layer.kind() {
        "reference_declarator" | "parenthesized_declarator" | "attributed_declarator" => layer.named_child(0),
        _ => layer.field("declarator"),
    })
}

#[derive(Default)]
pub(super) struct Names<'t>(FxHashMap<&'t str, Vec<Declaration<'t>>>);

impl<'t> Names<'t> {
    /// Records whatever `node` declares. `ancestors` ends with its parent.
    pub fn add(&mut self, node: Node<'t>, ancestors: &[Node<'t>], text: &'t str) {
        let declarators: Vec<Node<'t>> = match node.kind() {
            "declaration"
            | "field_declaration"
            | "type_definition"
            | "for_range_loop"
            | "parameter_declaration"
            | "optional_parameter_declaration" => node.children_by_field_name("declarator", &mut node.walk()).collect(),
            "struct_specifier"
            | "class_specifier"
            | "union_specifier"
            | "enum_specifier"
            | "alias_declaration"
            | "enumerator"
            | "optional_type_parameter_declaration" => node.field("name").into_iter().collect(),
            "type_parameter_declaration" | "structured_binding_declarator" => node.parts(),
            "lambda_capture_initializer" => node.field("left").into_iter().collect(),
            _ => return,
        };
        let Some(scope) = scope_of(node, ancestors) else { return };
        for declarator in declarators {
            let name = layers(declarator).last().unwrap_or(declarator);
            self.0.entry(&text[name.byte_range()]).or_default().push(Declaration { node, declarator, scope });
        }
    }

    /// The innermost declaration that `place` can see.
    pub fn find(&self, name: &str, place: Node<'_>) -> Option<Declaration<'t>> {
        let is_visible = |it: &&Declaration<'t>| {
            it.scope.holds(place)
                && (it.node.start_byte() <= place.start_byte() || it.node.kind() == "field_declaration")
        };
        self.all(name).iter().filter(is_visible).max_by_key(|it| it.scope.start_byte()).copied()
    }

    pub fn all(&self, name: &str) -> &[Declaration<'t>] {
        self.0.get(name).map_or(&[], |all| all)
    }
}

fn scope_of<'t>(node: Node<'t>, ancestors: &[Node<'t>]) -> Option<Node<'t>> {
    let mut outwards = ancestors.iter().rev().copied();
    if node.kind() == "for_range_loop" {
        Some(node)
    } else if node.kind().ends_with("parameter_declaration") {
        // A prototype's parameters end with it.
        outwards.find(|outer| !outer.kind().ends_with("parameter_list") && !outer.kind().ends_with("declarator"))
    } else {
        let is_scope = |outer: &Node<'_>| {
            outer.is_loop()
                || outer.kind().ends_with("declaration_list")
                || matches!(
                    outer.kind(),
                    "compound_statement" | "if_statement" | "switch_statement" | "lambda_expression"
                )
        };
        outwards.find(is_scope).or(ancestors.first().copied())
    }
}
