//! Things that are numbered from 0, joined into groups pair by pair.

/// A union-find forest, in which each root is the first of its tree.
pub struct Groups {
    parents: Vec<usize>,
}

impl Groups {
    /// Each is a group of its own.
    pub fn new(count: usize) -> Self {
        Self { parents: (0..count).collect() }
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let a = self.first(a);
        let b = self.first(b);
        self.parents[a.max(b)] = a.min(b);
    }

    /// For each, the first of its group.
    pub fn firsts(&mut self) -> Vec<usize> {
        (0..self.parents.len()).map(|member| self.first(member)).collect()
    }

    fn first(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            let grandparent = self.parents[self.parents[member]];
            self.parents[member] = grandparent;
            member = grandparent;
        }
        member
    }
}
