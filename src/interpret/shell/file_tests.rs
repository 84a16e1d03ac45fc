//! Scripts that change or look at files run under the real dash and bash, as a user who is not root, and are followed
//! over a model of the same folder.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::*;
use crate::gap::GapKind;
use crate::tree::{Content, File, NodeKind, Tree};

const NOBODY: u32 = 65534;
const PATH: &str = "/usr/bin:/bin";
const PROGRAMS: &str = "sh dash bash env printenv cat mkdir touch rm ln cp mv chmod chown dirname basename readlink \
    realpath sort find which sed curl pip sleep gosu useradd mktemp";
/// With their modes. A folder has no text.
const FILES: [(&str, u16, Option<&str>); 5] = [
    ("open", 0o777, None),
    ("open/a", 0o666, Some("R=a\n")),
    ("shut", 0o555, None),
    ("shut/b", 0o444, Some("b\n")),
    ("shut/run", 0o555, Some("#!/usr/bin/sh\necho old\n")),
];

struct Model(Tree);

impl Surroundings for Model {
    fn files(&self) -> &Tree {
        &self.0
    }

    fn variable(&self, name: &str) -> Option<&str> {
        (name == "PATH").then_some(PATH)
    }

    fn variable_names(&self) -> Vec<&str> {
        vec!["PATH"]
    }
}

struct Container<'a> {
    root: &'a str,
    owner: u32,
    /// As USER spells it.
    user: &'a str,
    volumes: &'a [String],
}

const AS_ROOT: Container = Container {
    root: "/r",
    owner: 0,
    user: "0",
    volumes: &[],
};
const AS_USER: Container = Container {
    user: "7:7",
    ..AS_ROOT
};

impl Container<'_> {
    fn tree(&self) -> Tree {
        let mut tree = Tree::default();
        for name in PROGRAMS.split_whitespace() {
            let binary = File::new(1, 0o755, Content::Elf(Default::default()));
            tree.insert(&format!("/usr/bin/{name}"), NodeKind::File(binary), 0);
        }
        for (name, mode, text) in FILES {
            let kind = match text {
                Some(text) => {
                    let content = Content::Data(text.as_bytes().into());
                    NodeKind::File(File::new(text.len() as u64, mode.into(), content))
                }
                None => NodeKind::empty_folder(),
            };
            let path = format!("{}/{name}", self.root);
            tree.insert(&path, kind, 0);
            tree.set_access(
                &path,
                Access {
                    mode,
                    owner: self.owner,
                    group: 0,
                },
            );
        }
        tree
    }

    fn follow(&self, shell: &str, script: &str) -> Run {
        let model = Model(self.tree());
        let context = ShellContext {
            surroundings: &model,
            programs: &KnownPrograms::built_in().unwrap(),
            user: None,
            machine: std::env::consts::ARCH,
            folder: self.root,
            conda_prefixes: &[],
            volumes: self.volumes,
        };
        let user = model.0.account(self.user).unwrap();
        let context = ShellContext {
            user: user.as_ref(),
            ..context
        };
        start(context, &[shell, "-c", script].map(str::to_owned))
    }

    /// The refusals that end the script for sure.
    fn errors(&self, script: &str) -> Vec<Refused> {
        let mut refusals = self.follow("dash", script).refusals;
        refusals.retain(|refusal| refusal.guard == Guard::None);
        refusals.into_iter().map(|refusal| refusal.why).collect()
    }
}

struct Answers {
    real: String,
    followed: String,
}

/// What `body` leaves in R. `None` where the shell is not installed.
fn answers(shell: &str, body: &str) -> Option<Answers> {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for (name, _, text) in FILES {
        match text {
            Some(text) => fs::write(root.join(name), text).unwrap(),
            None => fs::create_dir(root.join(name)).unwrap(),
        }
    }
    let set_mode =
        |name, mode| fs::set_permissions(root.join(name), Permissions::from_mode(mode)).unwrap();
    for (name, mode, _) in FILES {
        set_mode(name, mode.into());
    }
    set_mode(".", 0o555);
    let owner = root.metadata().unwrap().uid();
    let user = if owner == 0 { NOBODY } else { owner };
    let script = format!("{body}\nexport R\nexec printenv R");
    let mut command = Command::new(shell);
    command
        .args(["-c", &format!("umask 022\n{script}")])
        .current_dir(&root)
        .env_clear()
        .env("PATH", PATH);
    if owner == 0 {
        command.uid(user).gid(user);
    }
    let output = command.output();
    set_mode(".", 0o755);
    set_mode("shut", 0o755);
    let Ok(output) = output else {
        assert!(std::env::var_os("CI").is_none(), "{shell} is needed");
        return None;
    };
    let container = Container {
        root: root.to_str().unwrap(),
        owner,
        user: &format!("{user}:{user}"),
        volumes: &[],
    };
    let run = container.follow(shell, &script);
    let followed = run.launches.last().unwrap().variables.get("R");
    Some(Answers {
        real: String::from_utf8(output.stdout).unwrap(),
        followed: followed.map_or(String::new(), |value| format!("{value}\n")),
    })
}

fn check_with_both_shells(bodies: &[&str], holds: fn(&Answers) -> bool) {
    for body in bodies {
        for shell in ["dash", "bash"] {
            if let Some(answers) = answers(shell, body) {
                let Answers { real, followed } = &answers;
                assert!(
                    !real.is_empty() && holds(&answers),
                    "{shell}: {body}: {followed:?} for {real:?}"
                );
            }
        }
    }
}

fn is_right(answers: &Answers) -> bool {
    answers.followed == answers.real
}

#[test]
fn later_commands_see_what_a_script_has_changed() {
    let bodies = [
        "echo R=1 > open/f; echo 'R=${R}2' >> open/f; . open/f",
        "X=1; cat > open/f <<END\necho $X \\$1\nEND\nR=$(sh open/f 2)",
        "printf '#!/bin/sh\\n' > open/f; [ -x open/f ]; R=$?; chmod +x open/f; [ -x open/f ]; R=$R$?",
        "echo 'echo new' > open/f; chmod 700 open/f; cp open/f open/g; R=$(open/g)",
        "mkdir -p open/x/y; touch open/x/y/z; rm open/a; R=$(echo open/* open/*/*/*)$(find open -type f)",
        "mkdir open; R=$?; mkdir open/x/y; R=$R$?; rm open/x; R=$R$?; rm -f open/x; R=$R$?",
        "ln -s ../shut open/l; ln -sfn a open/m; ln -s b open/m; R=$?$(cat open/l/b open/m)$(readlink open/m)",
        ": > open/a; [ -s open/a ]; R=$?; read x < shut/b; cat < gone; R=$R$x$?",
        "(echo x > open/f); y=$(touch open/g); [ -f open/f ] && [ -f open/g ]; R=$?",
    ];
    check_with_both_shells(&bodies, is_right);
}

#[test]
fn a_change_fails_where_the_user_may_not_write() {
    let bodies = [
        "mkdir shut/x; R=$?; mkdir -p shut; R=$R$?; mkdir -p shut/x/y; R=$R$?; [ -d shut/x ]; R=$R$?",
        "touch shut/x; R=$?; rm -f shut/b; R=$R$?; ln -s a shut/l; R=$R$?$(cat shut/b)",
        "R=; echo x > shut/b || R=1; echo x >> shut/x || R=${R}2; echo x > /dev/null && R=${R}3",
        "[ -w shut ]; R=$?; [ -w open/a ]; R=$R$?; chmod 755 /usr/bin; R=$R$?",
        "mkdir open/x; chmod a-w open/x; touch open/x/y; R=$?; chmod u+w open/x; touch open/x/y; R=$R$?",
    ];
    check_with_both_shells(&bodies, is_right);
}

#[test]
fn utilities_give_what_the_real_ones_give() {
    let bodies = [
        "for p in a a/ /a / // a//b// '' ./a ..; do R=\"$R[$(dirname \"$p\")|$(basename \"$p\")]\"; done",
        "R=$(basename .so .so)$(basename -- -a.so .so)",
        "R=$(readlink -f open/x)$(readlink -e open/x)$(readlink -f x/y)$(readlink -m x/y)$(realpath open/../shut)",
        "realpath x/y; R=$?; readlink open; R=$R$?; x=$(cat gone open/a); R=$R$?$x",
        "f() { :; }; R=$(which f)$(which cat)",
        "R=$(printf 'b\\na\\nb\\nB' | sort -u)$(printf '%s\\n' -3 | sort -n)$(printf '2\\n-1\\n10\\n' | sort -rn)",
        "R=$(printf 'a.sh\\na-1.sh\\na1.sh\\n10-b.sh\\n9-c.envsh\\n1.10\\n1.9\\n' | sort -V)",
    ];
    check_with_both_shells(&bodies, is_right);
}

#[test]
fn what_is_not_followed_is_unknown() {
    let bodies = [
        "R=$(basename -s .x a.x)",
        "R=$(dirname a/b c/d)",
        "R=$(dirname /a/$(sed s/x/y/ shut/b))",
        "R=$(realpath --relative-to=open shut)",
        "R=$(readlink -fn open)",
        "R=$(cat -n shut/b)",
        "R=$(printf '1.5\\n1.10\\n' | sort -n)",
        "R=$(find open -print -name x)",
        "sed -i s/a/b/ open/a; R=$(cat open/a)",
        "sed s/b/c/ shut/b > open/f; R=$(cat open/f)",
        "mv open/a open/c; [ -e open/a ]; R=$?",
        "cp -r shut/b open/c; R=$(echo open/*)",
        "if sleep 0; then echo 1 > open/a; else echo 2 > open/a; fi; R=$(cat open/a)",
        "sleep 0 && rm open/a; [ -e open/a ]; R=$?",
        "touch open/f & [ -e open/f ]; R=$?; wait",
        "find open -name a -delete; [ -e open/a ]; R=$?",
    ];
    check_with_both_shells(&bodies, |answers| answers.followed.contains(UNKNOWN));
}

#[test]
fn a_forbidden_change_ends_a_script_that_exits_on_errors() {
    let obstacle = Obstacle {
        path: "/r/shut".to_owned(),
        access: Access {
            mode: 0o555,
            owner: 0,
            group: 0,
        },
        user: "7:7".to_owned(),
    };
    for command in [
        "mkdir -p shut/x/y",
        "touch shut/x",
        "echo > shut/x",
        "pip x; rm shut/b",
    ] {
        let script = format!("set -e; {command}; exec cat");
        assert_eq!(
            AS_USER.errors(&script),
            [Refused::Unwritable(Box::new(obstacle.clone()))],
            "{command}"
        );
        assert_eq!(AS_ROOT.errors(&script), [], "{command}");
    }
    assert_eq!(
        AS_USER.errors("set -e; chown -R 7 shut; exec cat"),
        [Refused::NotOwned(Box::new(obstacle))]
    );
    assert_eq!(AS_USER.errors("mkdir shut/x && exec cat").len(), 1);
    assert_eq!(AS_USER.errors("mkdir shut/x && cat; exec cat"), []);
    assert_eq!(AS_ROOT.errors("mkdir x; exec gosu 7:7 touch x/y").len(), 1);
}

#[test]
fn a_change_that_may_be_allowed_is_no_error() {
    for command in [
        "mkdir shut/x || :",
        "touch /tmp/x /run/x /dev/shm/x",
        "echo > /proc/1/fd/1",
        "mkdir \"$(pip)\"",
    ] {
        assert_eq!(
            AS_USER.errors(&format!("set -e; {command}; exec cat")),
            [],
            "{command}"
        );
    }
    for command in [
        "chown 7 shut",
        "chmod a+w shut",
        "useradd x",
        "pip x",
        "find . -exec chown 7 {} +",
    ] {
        assert_eq!(
            AS_ROOT.errors(&format!("{command}; exec gosu 7:7 touch shut/x")),
            [],
            "{command}"
        );
    }
    assert_eq!(
        AS_ROOT.errors("umask 0; mkdir x; exec gosu 7:7 touch x/y"),
        []
    );
}

#[test]
fn what_a_volume_holds_and_allows_is_unknown() {
    let container = Container {
        volumes: &["/r/shut".to_owned()],
        ..AS_USER
    };
    assert_eq!(
        container.errors("set -e; mkdir shut/x; . shut/env; exec shut/gone"),
        []
    );
    assert_eq!(container.errors("[ -e shut/b ] && exec gone; exec cat"), []);
    assert_eq!(
        container.errors("mkdir shut/x; exec open/gone"),
        [Refused::Absent]
    );
    assert_eq!(
        container.follow("dash", "shut/run").gaps[0].kind,
        GapKind::ScriptChanged
    );
}

#[test]
fn an_absent_program_is_an_error_unless_something_may_have_brought_it() {
    for before in [
        "echo > open/f",
        "cp open/a open/f",
        "curl -fs x",
        "sed -i s/a/b/ open/a",
        "useradd x; chown -R x /r",
        "echo > $(sleep 1)",
        "cp -r \"$(sleep 1)\" open/f",
        "t=$(mktemp); rm \"$t\"; [ -d open ] || exec cat",
    ] {
        assert_eq!(
            AS_ROOT.errors(&format!("{before}; exec /r/gone")),
            [Refused::Absent],
            "{before}"
        );
    }
    for before in [
        "curl -o gone x",
        "pip x",
        "mv x gone",
        "sleep 1 && echo cat > gone; chmod +x gone",
        "ln -s /usr/bin/cat gone",
    ] {
        assert_eq!(
            AS_ROOT.errors(&format!("{before}; exec /r/gone")),
            [],
            "{before}"
        );
    }
    assert_eq!(AS_USER.errors("pip x; exec /r/gone"), [Refused::Absent]);
    assert_eq!(AS_USER.errors("pip x; exec /r/open/gone"), []);
    assert_eq!(
        AS_ROOT.errors("rm shut/run; exec shut/run"),
        [Refused::Absent]
    );
    assert_eq!(
        AS_ROOT.errors("echo cat > f; exec sh /r/g"),
        [Refused::Absent]
    );
}
