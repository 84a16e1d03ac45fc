//! Goes on where a condition is not known: both arms run, and their states are joined where they meet again.

use super::interpreter::{Departure, Jump, Shell, ShellFlow};
use super::state::ShellState;
use super::values::unknown;

fn ends_process(jump: Jump) -> bool {
    matches!(jump, Jump::Exit | Jump::Exec)
}

impl Shell<'_> {
    /// Runs `yes` if the last status is 0 and `no` if not. Where it is not known, runs both.
    pub fn branch(
        &mut self,
        yes: impl FnOnce(&mut Self) -> ShellFlow,
        no: impl FnOnce(&mut Self) -> ShellFlow,
    ) -> ShellFlow {
        if let Some(status) = self.state.status {
            return if status == 0 { yes(self) } else { no(self) };
        }
        let mark = self.departures.len();
        let was_undecided = std::mem::replace(&mut self.state.is_undecided, true);
        let before_no = self.state.clone();
        self.state.status = Some(0);
        let yes_flow = yes(self);
        let mut other = std::mem::replace(&mut self.state, before_no);
        let no_flow = no(self);
        let flow = match (yes_flow, no_flow) {
            (Err(Jump::GiveUp), _) | (_, Err(Jump::GiveUp)) => return Err(Jump::GiveUp),
            _ if yes_flow == no_flow => {
                self.state.join(other);
                yes_flow
            }
            (_, Err(jump)) if yes_flow.is_ok() || ends_process(jump) => {
                std::mem::swap(&mut self.state, &mut other);
                self.depart(jump, other);
                yes_flow
            }
            (Err(jump), _) => {
                self.depart(jump, other);
                no_flow
            }
            (Ok(()), _) => no_flow,
        };
        for departure in &mut self.departures[mark..] {
            departure.state.is_undecided = was_undecided;
        }
        self.state.is_undecided = was_undecided || self.has_gone_elsewhere(mark);
        flow
    }

    /// Whether something else may run in place of the next command. After an `exit`, nothing does.
    pub fn has_gone_elsewhere(&self, mark: usize) -> bool {
        let departures = &self.departures[mark..];
        departures.iter().any(|left| left.jump != Jump::Exit)
    }

    /// Whether an arm has left for the end of a loop or a function.
    pub fn has_left_loop(&self, mark: usize) -> bool {
        let departures = &self.departures[mark..];
        departures.iter().any(|left| !ends_process(left.jump))
    }

    fn depart(&mut self, jump: Jump, mut state: ShellState) {
        if ends_process(jump) {
            state.variables.clear();
            state.functions.clear();
        }
        self.departures.push(Departure { jump, state });
    }

    /// The real shell may jump here, or go on.
    pub fn may_jump(&mut self, jump: Jump) {
        self.depart(jump, self.state.clone());
        self.state.is_undecided |= jump != Jump::Exit;
    }

    /// Joins the arms that have left for `goal` since `mark` with the one that was followed, whose end is `flow`.
    pub fn arrive(&mut self, mark: usize, goal: Jump, flow: ShellFlow) -> ShellFlow {
        let arrivals = self.departures.extract_if(mark.., |left| left.jump == goal);
        let mut states = arrivals
            .map(|left| left.state)
            .collect::<Vec<_>>()
            .into_iter();
        let Some(mut joined) = states.next() else {
            return if flow == Err(goal) { Ok(()) } else { flow };
        };
        let was_undecided = joined.is_undecided;
        for state in states {
            joined.join(state);
        }
        let followed = std::mem::replace(&mut self.state, joined);
        self.state.is_tested = followed.is_tested;
        if followed.output.is_none() {
            self.state.output = None;
        }
        match flow {
            Err(Jump::GiveUp) => return flow,
            Err(jump) if jump != goal => self.depart(jump, followed),
            _ => self.state.join(followed),
        }
        for departure in &mut self.departures[mark..] {
            departure.state.is_undecided &= was_undecided;
        }
        self.state.is_undecided = was_undecided || self.has_gone_elsewhere(mark);
        Ok(())
    }

    /// At the end of a loop, the jumps out of further loops have one fewer to leave.
    pub fn leave_loop(&mut self, mark: usize, flow: ShellFlow) -> ShellFlow {
        let flow = self.arrive(mark, Jump::Break(1), flow);
        for departure in &mut self.departures[mark..] {
            departure.jump = departure.jump.outside_loop();
        }
        flow.map_err(Jump::outside_loop)
    }

    /// At the end of a process, all arms meet.
    pub fn end_process(&mut self, mark: usize) {
        for departure in self.departures.split_off(mark) {
            self.state.join_streams(&departure.state);
        }
    }

    /// An arm that has jumped out of a redirected command still holds the streams of that command.
    pub fn lose_streams_of_departures(&mut self, mark: usize) {
        for departure in &mut self.departures[mark..] {
            departure.state.input = None;
            departure.state.output = Some(unknown());
        }
    }
}
