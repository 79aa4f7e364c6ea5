//! Why a followed pair needs a sweep, and whether it may be green until that has ended.

pub(super) struct Doubt {
    /// No sweep has begun since this was raised.
    owed: Option<String>,
    /// The sweep under way settles this.
    answered: Option<String>,
    /// Since that sweep began, changes may have gone unseen.
    has_gap: bool,
    pub is_pending: bool,
}

impl Default for Doubt {
    fn default() -> Self {
        Self {
            owed: Some("following has just begun".to_owned()),
            answered: None,
            has_gap: true,
            is_pending: true,
        }
    }
}

impl Doubt {
    pub fn reason(&self) -> Option<&str> {
        self.answered.as_deref().or(self.owed.as_deref())
    }

    pub fn awaits_a_sweep(&self) -> bool {
        self.owed.is_some()
    }

    /// The last result stands until the turn ends, as it does during any run.
    pub fn raise(&mut self, why: String) {
        self.owed.get_or_insert(why);
    }

    pub fn raise_over_a_gap(&mut self, why: String) {
        self.raise(why);
        (self.has_gap, self.is_pending) = (true, true);
    }

    /// Turns go on succeeding beside a slow sweep, so no stale alert would take the green away.
    pub fn end_turn(&mut self) {
        self.is_pending |= self.reason().is_some();
    }

    pub fn begin_sweep(&mut self) {
        self.answered = self.owed.take().or(self.answered.take());
        self.has_gap = false;
    }

    /// One that went on from a bookmark has not begun here, and settles nothing.
    pub fn end_sweep(&mut self) {
        if self.answered.take().is_some() {
            self.is_pending = self.has_gap;
        }
    }

    pub fn abandon_sweep(&mut self) {
        self.owed = self.answered.take().or(self.owed.take());
    }
}
