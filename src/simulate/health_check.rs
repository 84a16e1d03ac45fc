//! What is special about an image's HEALTHCHECK: only its status counts, and it runs beside the command.

use crate::base::paths;
use crate::interpret::Guard;
use crate::interpret::shell::{Refused, Run};

/// These turn every failure into the status that the engine asks for. They handle nothing.
const FAIL_AGAIN: [&str; 2] = ["exit 1", "false"];

/// The check without a closing `|| exit 1`. It fails exactly where the whole one does.
pub fn essential_words(words: &[String]) -> Vec<String> {
    let mut words = words.to_vec();
    if let [_, .., option, script] = &mut words[..]
        && option == "-c"
        && let Some((check, handler)) = script.rsplit_once("||")
        && FAIL_AGAIN.contains(&handler.trim().trim_end_matches(';'))
    {
        script.truncate(check.len());
    }
    words
}

/// The check may use what the command's scripts have made or installed by then.
pub fn allow_for(command: &Run, check: &mut Run) {
    for earlier in &command.launches {
        for launch in &mut check.launches {
            launch.added_paths.extend_from_slice(&earlier.added_paths);
            launch.may_follow_installer |= earlier.may_follow_installer;
        }
        for refusal in &mut check.refusals {
            let may_be_there = match refusal.why {
                Refused::Absent | Refused::NotExecutable(_) => {
                    paths::is_within(&refusal.name, &earlier.added_paths)
                }
                Refused::NotOnPath(_) => earlier.may_follow_installer,
                _ => false,
            };
            if may_be_there && refusal.guard == Guard::None {
                refusal.guard = Guard::Undecided;
            }
        }
    }
}
