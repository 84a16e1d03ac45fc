//! Each script runs under the real dash and bash, and is followed over a model of the same folder.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::tree::{Content, File, NodeKind, Tree};

struct Model(Tree);

impl Surroundings for Model {
    fn files(&self) -> &Tree {
        &self.0
    }

    fn variable(&self, name: &str) -> Option<&str> {
        BTreeMap::from(VARIABLES).get(name).copied()
    }

    fn variable_names(&self) -> Vec<&str> {
        vec!["PATH", "GIVEN"]
    }
}

const VARIABLES: [(&str, &str); 2] = [("PATH", "/usr/bin:/bin"), ("GIVEN", "a b")];
const FILES: [(&str, &str); 3] = [
    ("app/etc/one.sh", "ONE=$1; return; ONE=no"),
    ("app/etc/two.sh", "export TWO=\"${BASH_SOURCE:+}2\""),
    ("app/lib/x", "1.2\n"),
];

/// Follows `ROOT/link one "two words"`, where the link leads to the script.
fn follow(root: &str, script: &str) -> Run {
    let mut tree = Tree::default();
    for name in
        "dash bash env dirname basename readlink uname cat printenv curl pip mkdir find sort gosu id chown sed".split(' ')
    {
        let binary = File::new(1, 0o755, Content::Elf(Default::default()));
tree.insert(&format!("/usr/bin/{name}"), NodeKind::File(binary), 0);
    }
    for (path, text) in FILES.into_iter().chain([("app/bin/run", script)]) {
        tree.insert(
            &format!("{root}/{path}"),
            NodeKind::File(File::new(
                text.len() as u64,
                0o755,
                Content::Data(text.as_bytes().into()),
            )),
            0,
        );
    }
    tree.insert(
        &format!("{root}/link"),
        NodeKind::Link("app/bin/run".into()),
        0,
    );
    let context = ShellContext {
        surroundings: &Model(tree),
        programs: &KnownPrograms::built_in().unwrap(),
        user: None,
        machine: std::env::consts::ARCH,
        folder: root,
        conda_prefixes: &[],
        volumes: &[],
    };
    start(
        context,
        &[
            format!("{root}/link"),
            "one".to_owned(),
            "two words".to_owned(),
        ],
    )
}

fn agrees(shell: &str, body: &str) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let script = format!("#!/usr/bin/env {shell}\n{body}\nexport R\nexec printenv R\n");
    for (path, text) in FILES.into_iter().chain([("app/bin/run", &*script)]) {
        std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        std::fs::write(root.join(path), text).unwrap();
        std::fs::set_permissions(root.join(path), std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    std::os::unix::fs::symlink("app/bin/run", root.join("link")).unwrap();
    let mut real = std::process::Command::new(shell);
    real.arg(root.join("link"))
        .args(["one", "two words"])
        .current_dir(&root)
        .env_clear();
    let real = match real.envs(VARIABLES).output() {
        Ok(output) => String::from_utf8(output.stdout).unwrap(),
        Err(error) => {
            return assert!(
                std::env::var_os("CI").is_none(),
                "{shell} is needed: {error}"
            );
        }
    };
    let run = follow(root.to_str().unwrap(), &script);
    let last = run.launches.last().unwrap();
    assert_eq!(
        (
            last.variables.get("R").map(|value| format!("{value}\n")),
            last.is_final
        ),
        (Some(real), true),
        "{shell}: {body}"
    );
}

#[test]
fn posix_scripts_give_what_dash_and_bash_give() {
    for body in [
        r#"R="${UNSET:-/a}${GIVEN:+:$GIVEN}${UNSET+no}:${EMPTY=}${EMPTY-no}${EMPTY:-yes}""#,
        r#"F=/a/b.tar.gz; R="${F%.*} ${F%%.*} ${F#*/} ${F##*/} ${#F} ${F%"*"}""#,
        r#"R=$(cd "$(dirname "$(readlink -f "$0")")/.." && pwd)/lib"#,
        r#"P=$0; while [ -h "$P" ]; do L=`readlink "$P"`; case $L in /*) P=$L;; *) P=`dirname "$P"`/$L;; esac; done; R=$P"#,
        r#"for f in app/etc/*.sh app/none/*; do [ -r "$f" ] && . "./$f"; R="$R $(basename "$f" .sh)"; done; R="$R$TWO""#,
        r#"for w in $GIVEN "$GIVEN" "$@" $* "" '$x' \$y; do R="$R[$w]"; done"#,
        r#"IFS=:; for d in $PATH; do R="$d,$R"; done"#,
        r#"add() { local d="$1"; shift; R="$d$#$R"; return 3; R=no; }; d=outer; add x y z || R="$R$?$d$1""#,
        r#"if [ ! -d app/lib ]; then R=1; elif test -f app/lib/x -a "$1" = one; then R=2; else R=3; fi"#,
        r#"set -eu; i=0; until [ $i -ge 3 ]; do i=$((i + 1)); [ $i = 2 ] && continue; R="${R:-}$i"; done"#,
        r#"R=a; (R=b; exit 0); R=c true; set -- x "$@"; shift 2; R="$R$1$(uname -m)$(cat app/lib/x)""#,
        r#"N=R; eval "$N=\"\$GIVEN\""; command -v nothing >/dev/null || R="$R $(command -v cat)""#,
        r#"case "$2" in one|*' 'w*) R=$(printf '%s-%s\n' a b);; *) R=no;; esac; exec env R="$R!" printenv R"#,
        r#"R=$(find app/ -follow -type f -name '*.sh' -print | sort -V | while read -r f; do printf '%s,' "$f"; done)"#,
        r#"if find app -mindepth 2 -type d -print -quit | read v; then R=no; else R=$(find app/lib -maxdepth 0)$v; fi"#,
        r#"R=$(printf ' a \nb' | { read -r x; IFS= read -r y || echo "[$x][$y]"; }); ! echo | read x; R=$R$?"#,
        r#"for w in ${UNSET:-a b} ${UNSET:-"c d" e} "${UNSET:-f g}" ${GIVEN:+-h i}; do R="$R[$w]"; done"#,
        r#"R=$(echo ./app/l* app/*/ ./*/)"#,
        r#"HOME=/h; R=a:~/b:"~"/c; R="$R $(echo a:~/b)""#,
        r#"R=$(printf 'a-10\na-9\nb\n2\na-9.1\n' | sort -V)$(printf '10\n9\n' | sort -n)"#,
        r#"exec env -C app --unset GIVEN -uPWD bash -O extglob -c 'R=$(cat lib/x)$GIVEN exec printenv R'"#,
        r#"exec env --ignore-environment --chdir=app /usr/bin/env -S'R=x dash' -c 'R=$R$GIVEN$(cat lib/x) exec printenv R'"#,
        "cat >/dev/null <<END\nR=no\nEND\nR=one\\\ntwo",
    ] {
        agrees("dash", body);
        agrees("bash", body);
    }
}

#[test]
fn bashs_additions_give_what_bash_gives() {
    for body in [
        r#"A=(x "y z"); A+=(w); for a in "${A[@]}"; do R+="[$a]"; done; R+=${#A[@]}${A[1]}"#,
        r#"if [[ $GIVEN == a* && ! -z $1 && ":$PATH:" != *":/opt:"* ]]; then R=${GIVEN/ /_}${1:1:1}${1^^}; fi"#,
        r#"source app/etc/one.sh 7; N=ONE; R=$(dirname "${BASH_SOURCE[0]}")${!N}$1"#,
        r#"for f in {app,}/{l*,e{t,x}c}/x "{a,b}" {} {a} ${GIVEN}{1..2} '{'a,b}; do R="$R[$f]"; done"#,
        r#"shopt -s nullglob; R=x; for f in none/*; do R=no; done; declare -x R="$R$((2 * 3))""#,
    ] {
        agrees("bash", body);
    }
}

fn guards(body: &str) -> Vec<Guard> {
    follow("/r", &format!("#!/usr/bin/dash\n{body}"))
        .refusals
        .iter()
        .map(|refusal| refusal.guard)
        .collect()
}

#[test]
fn an_absent_program_is_fatal_only_where_it_ends_the_script() {
    assert_eq!(guards("exec gone"), [Guard::None]);
    assert_eq!(guards("mkdir /x; gone"), [Guard::None]);
    assert_eq!(guards("set -e; gone; cat"), [Guard::None]);
    assert_eq!(guards(". /gone; cat"), [Guard::None]);
    assert_eq!(guards("gone; cat"), [Guard::CaughtImport]);
    assert_eq!(guards("set -e; gone || true; cat"), [Guard::CaughtCall]);
    assert_eq!(guards("pip install x; exec gone"), [Guard::Undecided]);
    assert_eq!(
        guards("if [ -e /dev/x ]; then exec cat; fi; exec gone"),
        [Guard::Undecided]
    );
    assert_eq!(guards("set -e; nvidia-smi; cat"), []);
    assert_eq!(guards("set -m; cat & fg %1"), []);
    assert_eq!(
        guards("set -e; echo gone | while read -r f; do $f; done; cat"),
        [Guard::None]
    );
    assert_eq!(
        guards("sed -i s/a/b/ /etc/x; find . -exec chown 7 {} +; exec gone"),
        [Guard::None]
    );
    assert_eq!(
        guards("sed -i s/a/b/ app/etc/one.sh; exec gone"),
        [Guard::None]
    );
    assert_eq!(
        guards("find . -exec pip {} +; exec gone"),
        [Guard::Undecided]
    );
}

#[test]
fn a_failure_that_is_answered_with_a_failing_exit_is_not_handled() {
    for body in [
        "gone || exit 1; cat",
        "gone || exit; cat",
        "gone || exit $?; cat",
        "gone && cat || exit 1; cat",
        "gone || { echo no >&2; exit 3; }; cat",
        "die() { echo \"$1\"; exit 1; }; gone || die no; cat",
        "f() { true; gone; }; f || exit 1; cat",
        "dash -ec 'gone; cat' || exit 1; cat",
    ] {
        assert_eq!(guards(body), [Guard::None], "{body}");
    }
    for body in [
        "gone || exit 0; cat",
        "gone || true || exit 1; cat",
        "! gone || exit 1; cat",
        "gone || { echo no; exit; }; cat",
        "gone || (exit 1); cat",
        "gone || { exec cat; exit 1; }",
        "f() { gone; true; }; f || exit 1; cat",
        "if (gone || exit 1); then cat; fi",
        "if dash -ec gone; then cat; fi",
        "(set -e; gone; cat) || exit 1",
    ] {
        assert_eq!(guards(body), [Guard::CaughtCall], "{body}");
    }
    let run = follow("/r", "#!/usr/bin/dash\nprintenv || exit 1; exec cat");
    let launch = run
        .launches
        .iter()
        .find(|launch| launch.program.ends_with("printenv"));
    assert!(launch.is_some_and(|launch| launch.guard == Guard::None && !launch.is_final));
}

#[test]
fn a_script_that_starts_itself_as_another_user_is_followed_to_its_end() {
    for (name, id) in [("7:7", 7), ("made_at_run_time", 65534)] {
        let body =
            format!("#!/usr/bin/dash\n[ $(id -u) = 0 ] && exec gosu {name} $0\nexec printenv");
        let run = follow("/r", &body);
        let last = run.launches.last().unwrap();
        assert_eq!(
            (&*last.program, last.user.as_ref().map(|user| user.id)),
            ("/usr/bin/printenv", Some(id))
        );
        assert_eq!(
            (last.variables.get("HOME"), run.gaps.len()),
            (last.user.as_ref().map(|user| &user.home), 0)
        );
    }
}

#[test]
fn what_cannot_be_followed_is_listed_and_ends() {
    let nested = format!("R={}1{}", "$(echo ".repeat(5000), ")".repeat(5000));
    let deep = "if true; then\n".repeat(3000) + "true" + &"\nfi".repeat(3000);
    for body in [
        "eval \"$(curl x)\"",
        "f() { f; f; }; f",
        "exec \"$(curl x)\"",
        "[ -n \"$KEY\" ] || exit 1",
        "echo 99999999999>f",
        "echo ~99999999999999999999",
        "echo {1..99999999999999999999}",
        &"command ".repeat(1000),
        &nested,
        &deep,
    ] {
        assert_eq!(
            follow("/r", &format!("#!/usr/bin/dash\n{body}")).gaps.len(),
            1,
            "{body:.80}"
        );
    }
}
