//! Random Python programs, for the oracle. Each leaves a string in `answer`.

use fastrand::Rng;

/// The interpreter does not know the module `hidden`, so its functions give unknown values.
pub const PRELUDE: &str = "\
import hidden
n, m, s, xs, d, log = 3, -2, 'lib.so', [1, 2, 3], {'a': 1, 'b': 2}, []
ys = xs
def noted(value):
    log.append(value)
    return value
def add(a, b=2, *rest, c=0):
    return a + b + len(rest) + c
def counted(limit):
    for i in range(limit):
        yield noted(i)
class Box:
    def __init__(self, v): self.v = v
    def __add__(self, other): return Box(self.v + other)
    def __iadd__(self, other):
        self.v -= other
        return self
    def __eq__(self, other): return self.v == other
    def __repr__(self): return f'Box({self.v})'
    def __enter__(self): return noted(self.v)
    def __exit__(self, kind, *rest): return noted(kind is KeyError)
    @property
    def twice(self): return self.v * 2
class Crate(Box):
    def __radd__(self, other): return other - self.v
    def __len__(self): return abs(self.v)
box = Box(1)
";

/// A capital letter after `$` stands for any production of that kind. In a statement, `$S` is an indented block.
struct Rule {
    letter: char,
    /// The productions that end the recursion.
    leaves: &'static [&'static str],
    /// One on each line, with `;;` for a line break.
    branches: &'static str,
}

const RULES: [Rule; 6] = [
    Rule {
        letter: 'I',
        leaves: &["0", "1", "2", "-1", "5", "12", "n", "m", "box.v"],
        branches: "($I + $I)
            ($I - $I)
            ($I * $I)
            ($I // $I)
            ($I % $I)
            ($I & $I)
            (-$I)
            (~$I)
            ($I if $B else $I)
            ($I or $I)
            len($L)
            len($T)
            $L[$I]
            d[$T]
            d.get($T, $I)
            $L.index($I)
            $T.find($T)
            $T.count($T)
            int($T)
            int($I / $I)
            sum($L)
            max($L)
            min($I, $I)
            abs($I)
            noted($I)
            add($I, c=$I)
            add(*$L)
            (Box($I) + $I).twice
            ($I + Crate($I))
            (lambda v=$I: v + n)()
            next(counted($I), $I)
            len({*$L} ^ {*$L})
            hidden.same($I)",
    },
    Rule {
        letter: 'T',
        leaves: &["''", "'a'", "'b'", "'12'", "'a.b-c'", "' x '", "s"],
        branches: "($T + $T)
            ($T * ($I % 3))
            $T[$I:$I]
            $T[$I::-1]
            $T[$I]
            $T.upper()
            $T.strip($T)
            $T.replace($T, $T)
            $T.zfill($I % 7)
            $T.split($T)[$I]
            $T.rpartition($T)[0]
            $T.join(map(str, $L))
            $T.encode().decode()
            str($A)
            repr($A)
            ('%s-%03d' % ($A, $I))
            '{}{!r}'.format($A, $A)
            format($I, '02x')
            f'{n}{s!r}{box}'
            type($A).__name__
            hidden.same($T)",
    },
    Rule {
        letter: 'L',
        leaves: &["[]", "[4]", "[2, 0, 2]", "xs", "ys"],
        branches: "[$I, $I]
            ($L + $L)
            $L[$I:]
            $L[$I:$I:-1]
            $L[::2]
            sorted($L, reverse=$B)
            sorted({*$L})
            list({*$L})
            list(reversed($L))
            list(range($I % 9))
            list(d.values())
            list(counted($I % 4))
            [v + $I for v in $L if $B]
            [a * b for a, b in zip($L, $L)]
            [i for i, _ in enumerate($T, $I)]",
    },
    Rule {
        letter: 'B',
        leaves: &["True", "False", "(n > m)"],
        branches: "($I < $I)
            ($I <= $I < $I)
            ($A == $A)
            ($A != $A)
            ($T < $T)
            ($L >= $L)
            ($I in $L)
            ($T in $T)
            ($T not in d)
            ({*$L} <= {*$L})
            (not $A)
            ($B and $B)
            $T.startswith($T)
            $T.isdigit()
            isinstance($A, (int, tuple))
            any(v > $I for v in $L)
            hidden.same($B)",
    },
    Rule {
        letter: 'A',
        leaves: &["None", "1.5", "()", "b'a'", "d", "box", "range(2)"],
        branches: "$I
            $T
            $L
            $B
            ($A, $A)
            {$T: $A}
            ($A + $A)
            Crate($I)",
    },
    Rule {
        letter: 'S',
        leaves: &["n += 1", "m = n", "xs.append(m)", "s = s[1:]", "log.append(n)"],
        branches: "n = $I
            n, m = $I, $I
            n, *ys = $L
            m -= $I
            s = $T
            s += $T
            ys = $L
            xs += $L
            xs *= 2
            xs[noted($I)] += $I
            xs[$I:$I] = $L
            del xs[$I]
            xs.insert($I, $I)
            xs.remove($I)
            xs.sort()
            n = xs.pop()
            d[$T] = $I
            d |= {$T: $I}
            m = d.setdefault($T, $I)
            m = d.pop($T, $I)
            del d[$T]
            box += $I
            box.v += $I
            log.append(repr($A))
            hidden.grow(xs)
            if $B:;;$S
            if $B:;;$S;;else:;;$S
            if $B: raise KeyError($T)
            if $B: hidden.fail()
            assert $B
            for m in $L[:3]:;;$S
            for k in $L[:3]:;;    if $B: break;;$S;;else:;;$S
            for k in counted($I % 4):;;    if $B: continue;;$S
            w = 0;;while w < 3 and $B:;;    w += 1;;    n += $I
            try:;;$S;;except LookupError:;;$S;;else:;;$S
            try:;;$S;;except ValueError:;;$S;;except Exception:;;$S
            try:;;$S;;finally:;;$S
            with Box($I) as m:;;$S
            def f():;;    global n, m, s, xs, ys, d, box;;$S;;    if $B: return $I;;$S;;log.append(f())",
    },
];

fn expand(dice: &mut Rng, letter: char, depth: u32) -> String {
    let rule = RULES.iter().find(|rule| rule.letter == letter).unwrap();
    if depth == 0 || (letter != 'S' && dice.bool()) {
        return dice.choice(rule.leaves).unwrap().to_string();
    }
    let branches: Vec<&str> = rule.branches.lines().map(str::trim_start).collect();
    let production = dice.choice(branches).unwrap().replace(";;", "\n");
    let mut parts = production.split('$');
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (letter, rest) = part.split_at(1);
        text += &match letter.parse().unwrap() {
            'S' => block(dice, depth - 1),
            letter => expand(dice, letter, depth - 1),
        };
        text += rest;
    }
    text
}

/// One or two statements, indented.
fn block(dice: &mut Rng, depth: u32) -> String {
    let mut lines = Vec::new();
    for _ in 0..dice.u32(1..=2) {
        lines.extend(
            expand(dice, 'S', depth)
                .lines()
                .map(|line| format!("    {line}")),
        );
    }
    lines.join("\n")
}

pub fn generate(seed: u64) -> String {
    let mut dice = Rng::with_seed(seed);
    let mut source = PRELUDE.to_owned();
    for _ in 0..2 {
        let body = block(&mut dice, 3);
        source += &format!(
            "try:\n{body}\nexcept Exception as error:\n    log.append(type(error).__name__)\n"
        );
    }
    // One variable at a time, so that an unknown one does not hide another that is wrong.
    let asked = [
        "n",
        "m",
        "s",
        "xs",
        "ys",
        "d",
        "box",
        "log",
        "len(log)",
        "2 in xs",
        "(n, m, s, xs, d, log)",
    ];
    source + &format!("answer = repr({})", dice.choice(asked).unwrap())
}
