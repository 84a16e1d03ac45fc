//! Seeded choices.

pub struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// True this many times in a hundred.
    pub fn chance(&mut self, percent: u32) -> bool {
        self.percentile() < percent
    }

    pub fn percentile(&mut self) -> u32 {
        self.0.u32(0..100)
    }

    pub fn between(&mut self, low: usize, high: usize) -> usize {
        self.0.usize(low..=high)
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.0.usize(..items.len())].clone()
    }

    /// From `low` to `high` different items, in any order; fewer if there are not enough.
    pub fn sample<T: Clone>(&mut self, items: &[T], low: usize, high: usize) -> Vec<T> {
        let mut items = items.to_vec();
        self.0.shuffle(&mut items);
        items.truncate(self.between(low, high));
        items
    }
}
