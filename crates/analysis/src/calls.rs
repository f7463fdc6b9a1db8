//! The functions that a kernel may call.

use std::collections::{BTreeSet, HashMap};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use warpcheck_ptx::{FuncId, Initial, Module, Opcode, Operand};

#[derive(Clone, Debug)]
pub struct CallGraph {
    /// Callees before their callers. Functions that call each other share a group.
    pub groups: Vec<Vec<FuncId>>,
    /// What an indirect call may reach.
    pub address_taken: BTreeSet<FuncId>,
    callees: HashMap<FuncId, BTreeSet<FuncId>>,
}

impl CallGraph {
    /// Covers only functions that have a body.
    pub fn new(module: &Module, root: FuncId) -> CallGraph {
        let mut address_taken = None;
        let mut callees = HashMap::new();
        let mut graph = DiGraph::<FuncId, ()>::new();
        let mut nodes = HashMap::from([(root, graph.add_node(root))]);
        let mut work = vec![root];
        while let Some(caller) = work.pop() {
            let mut called = BTreeSet::new();
            for call in module.functions[caller.index()].instructions.iter().filter(|it| it.opcode == Opcode::Call) {
                match call.operands.get(1) {
                    Some(Operand::Function(callee)) => _ = called.insert(*callee),
                    _ => called.extend(address_taken.get_or_insert_with(|| find_address_taken(module)).iter()),
                }
            }
            called.retain(|callee| module.functions[callee.index()].is_defined);
            for &callee in &called {
                let node = *nodes.entry(callee).or_insert_with(|| {
                    work.push(callee);
                    graph.add_node(callee)
                });
                graph.add_edge(nodes[&caller], node, ());
            }
            callees.insert(caller, called);
        }
        let groups = kosaraju_scc(&graph).into_iter().map(|group| group.iter().map(|&node| graph[node]).collect());
        CallGraph { groups: groups.collect(), address_taken: address_taken.unwrap_or_default(), callees }
    }

    pub fn callees(&self, caller: FuncId) -> impl Iterator<Item = FuncId> + '_ {
        self.callees.get(&caller).into_iter().flatten().copied()
    }
}

fn find_address_taken(module: &Module) -> BTreeSet<FuncId> {
    let initials = module.variables.iter().flat_map(|variable| variable.initialiser.iter().flatten());
    let in_data = initials.filter_map(|initial| match initial {
        Initial::Function { function, .. } => Some(*function),
        _ => None,
    });
    let instructions = module.functions.iter().flat_map(|function| &function.instructions);
    let operands = instructions.filter(|it| it.opcode != Opcode::Call).flat_map(|it| &it.operands);
    let in_code = operands.filter_map(|operand| match operand {
        Operand::Function(function) => Some(*function),
        _ => None,
    });
    in_data.chain(in_code).filter(|function| !module.functions[function.index()].is_kernel).collect()
}
