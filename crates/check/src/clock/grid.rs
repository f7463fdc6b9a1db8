//! A vector clock over all the clusters of a launch.
//!
//! A counter that 100,000 blocks add to knows them all, and each of them reads it. So the clock is an immutable trie
//! whose copies share their nodes: a copy is one pointer, and a join visits only the nodes that differ.

use std::sync::Arc;

use super::Facts;

const BITS: u32 = 3;
const FAN_OUT: usize = 1 << BITS;

#[derive(Clone, Debug, Default)]
pub struct GridClock(Option<Arc<Node>>);

#[derive(Debug)]
enum Node {
    Leaf(u32, Facts),
    /// By the next digit of the cluster's index, lowest first.
    Branch([GridClock; FAN_OUT]),
}

fn digit(cluster: u32, depth: u32) -> usize {
    (cluster >> (BITS * depth)) as usize % FAN_OUT
}

impl GridClock {
    pub fn single(cluster: u32, facts: Facts) -> GridClock {
        GridClock(Some(Arc::new(Node::Leaf(cluster, facts))))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub fn get(&self, cluster: u32) -> Option<&Facts> {
        let (mut node, mut depth) = (self.0.as_deref()?, 0);
        loop {
            match node {
                Node::Leaf(key, facts) => return (*key == cluster).then_some(facts),
                Node::Branch(children) => node = children[digit(cluster, depth)].0.as_deref()?,
            }
            depth += 1;
        }
    }

    #[inline]
    pub fn join(&mut self, other: &GridClock) {
        if !other.is_empty() && !self.is(other) {
            *self = self.joined(other, 0);
        }
    }

    /// Whether the two are copies of one clock.
    pub fn is(&self, other: &GridClock) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// Returns one of the operands wherever it can, so that later joins find the same nodes.
    fn joined(&self, other: &GridClock, depth: u32) -> GridClock {
        match (self.0.as_deref(), other.0.as_deref()) {
            (None, _) => other.clone(),
            (_, None) => self.clone(),
            _ if self.is(other) => self.clone(),
            (Some(Node::Leaf(key, mine)), Some(Node::Leaf(other_key, theirs))) if key == other_key => {
                if theirs.covers(mine) {
                    other.clone()
                } else if mine.covers(theirs) {
                    self.clone()
                } else {
                    let mut both = mine.clone();
                    both.join(theirs);
                    GridClock::single(*key, both)
                }
            }
            _ => {
                let children: [GridClock; FAN_OUT] =
                    std::array::from_fn(|at| self.child(at, depth).joined(other.child(at, depth), depth + 1));
                let same = |clock: &&GridClock| (0..FAN_OUT).all(|at| children[at].is(clock.child(at, depth)));
                let reused = [other, self].into_iter().find(same).cloned();
                reused.unwrap_or_else(|| GridClock(Some(Arc::new(Node::Branch(children)))))
            }
        }
    }

    /// A leaf counts as a branch whose only child is itself.
    fn child(&self, at: usize, depth: u32) -> &GridClock {
        static EMPTY: GridClock = GridClock(None);
        match self.0.as_deref() {
            Some(Node::Branch(children)) => &children[at],
            Some(Node::Leaf(key, _)) if digit(*key, depth) == at => self,
            _ => &EMPTY,
        }
    }
}
