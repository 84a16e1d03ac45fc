//! A runtime's refusal to run what it is told to.

use crate::interpret::Guard;
use crate::interpret::shell::{Launch, Refusal, Refused};

pub fn refusal(launch: &Launch, name: &str, why: Refused) -> Refusal {
    Refusal {
        name: name.to_owned(),
        why,
        site: None,
        guard: match launch.guard {
            Guard::None if launch.may_follow_installer => Guard::Undecided,
            guard => guard,
        },
    }
}
