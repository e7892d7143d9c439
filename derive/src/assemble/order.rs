//! Finds the turns of an agent that came before a record.

use callgauge_model::Time;

use super::tree::Tree;
use super::turn::Turn;

pub struct Order<'t, 'a> {
    pub tree: &'t Tree<'a>,
    pub turns: &'t [Turn<'a>],
    /// Each turn's owner and place, sorted.
    by_owner: Vec<(Option<usize>, usize)>,
}

impl<'t, 'a> Order<'t, 'a> {
    pub fn new(tree: &'t Tree<'a>, turns: &'t [Turn<'a>]) -> Self {
        let mut by_owner: Vec<_> = turns.iter().zip(0..).map(|(turn, at)| (tree.nodes[turn.node].owner, at)).collect();
        by_owner.sort_unstable();
        Self { tree, turns, by_owner }
    }

    pub fn owner(&self, node: usize) -> Option<usize> {
        self.tree.nodes[node].owner
    }

    pub fn start(&self, node: usize) -> Time {
        self.tree.nodes[node].record.start
    }

    /// The turns that may have asked for what starts at `node`, the likeliest first.
    ///
    /// Exporters round start times, so a quick tool can start in the same instant as either of its neighbours.
    pub fn turns_before(&self, node: usize) -> impl Iterator<Item = usize> + use<> {
        let (owner, start) = (self.owner(node), self.start(node));
        let next =
            self.by_owner.partition_point(|&(other, turn)| (other, self.start(self.turns[turn].node)) < (owner, start));
        let at = |place: Option<usize>| {
            self.by_owner.get(place?).filter(|(other, _)| *other == owner).map(|(_, turn)| *turn)
        };
        let simultaneous = at(Some(next)).filter(|&turn| self.start(self.turns[turn].node) == start);
        [at(next.checked_sub(1)), simultaneous, at(next.checked_sub(2))].into_iter().flatten()
    }
}
