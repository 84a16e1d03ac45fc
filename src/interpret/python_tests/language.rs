//! Python's semantics. Each expected value is what CPython 3.11 prints.

use super::loads;

fn check(cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        assert_eq!(
            loads(&[("app.py", &format!("{source}\nctypes.CDLL(repr(x))"))]),
            [*expected],
            "{source}"
        );
    }
}

#[test]
fn classes_have_methods_properties_and_an_order_of_bases() {
    check(&[
        (
            "\
class A:
    def f(self): return 'a'
class B(A):
    def f(self): return 'b' + super().f()
class C(A):
    def f(self): return 'c' + super().f()
class D(B, C): pass
x = D().f()",
            "'bca'",
        ),
        (
            "\
class A:
    @property
    def p(self): return self.__own
    @p.setter
    def p(self, v): self.__own = v + '!'
a = A(); a.p = 'v'; x = a.p, a._A__own",
            "('v!', 'v!')",
        ),
        (
            "\
class A:
    @classmethod
    def c(cls): return cls.__name__
    @staticmethod
    def s(v): return v
class B(A): pass
x = B.c(), B().s(1)",
            "('B', 1)",
        ),
        (
            "\
class M(type):
    def __call__(cls): return cls.__name__
class A(metaclass=M): pass
x = A()",
            "'A'",
        ),
        (
            "\
class A:
    def __getattr__(self, n): return n * 2
x = A().ab, hasattr(A, 'ab')",
            "('abab', False)",
        ),
    ]);
}

#[test]
fn functions_close_over_variables_and_are_decorated() {
    check(&[
        (
            "\
def counter():
    n = 0
    def step():
        nonlocal n
        n += 1
        return n
    return step
s = counter(); s(); x = s()",
            "2",
        ),
        (
            "\
import functools
def twice(f):
    @functools.wraps(f)
    def g(*a, **k): return f(*a, **k) * 2
    return g
@twice
def f(a, b='b', *, c): return a + b + c
x = f('a', c='c'), f.__name__",
            "('abcabc', 'f')",
        ),
        (
            "\
import functools
n = []
@functools.lru_cache(maxsize=None)
def f(): n.append(1)
f(); f(); x = len(n), functools.partial(max, 1)(5)",
            "(1, 5)",
        ),
    ]);
}

#[test]
fn generators_run_only_as_far_as_they_are_asked() {
    check(&[
        (
            "\
log = []
def g():
    for i in range(5):
        log.append(i)
        yield i
for v in g():
    if v == 1: break
x = log",
            "[0, 1]",
        ),
        (
            "\
def g():
    yield 1
    yield from (2, 3)
x = [a * b for a, b in zip(g(), g()) if a != 2]",
            "[1, 9]",
        ),
        (
            "\
for v in 'ab':
    if v == 'c': break
else:
    x = next((c for c in 'xyz' if c > 'x'), None)",
            "'y'",
        ),
    ]);
}

#[test]
fn exceptions_pass_through_handlers_and_managers() {
    check(&[
        (
            "\
x = []
try:
    try: {}['k']
    except ValueError: x.append('wrong')
    finally: x.append('finally')
except LookupError: x.append('outer')",
            "['finally', 'outer']",
        ),
        (
            "\
import contextlib
x = []
@contextlib.contextmanager
def m():
    try: yield 'in'
    except OSError as e: x.append(str(e))
with m() as v:
    x.append(v)
    raise FileNotFoundError('gone')
with contextlib.suppress(ValueError): x.append(int('no'))",
            "['in', 'gone']",
        ),
    ]);
}

#[test]
fn the_standard_library_computes_names() {
    check(&[
        (
            "\
x = os.path.normpath(os.path.join('/a/b', '..', 'c')), os.path.splitext('l.so.1')[0], os.path.dirname('/a')",
            "('/a/c', 'l.so', '/')",
        ),
        (
            "\
from pathlib import Path
p = Path('/a/b/c.so')
x = str(p.parents[1] / 'lib'), p.with_suffix('.x').name",
            "('/a/lib', 'c.x')",
        ),
        (
            "\
import re
x = re.match(r'lib(?P<n>\\w+)\\.so', 'libz.so.1').group('n'), re.sub(r'\\d+', 'N', 'a12b3'), '%s-%02d' % ('a', 1)",
            "('z', 'aNbN', 'a-01')",
        ),
        (
            "\
import collections, dataclasses, enum
P = collections.namedtuple('P', 'a b')
@dataclasses.dataclass
class D:
    n: str = 'd'
class E(enum.Enum):
    A = 'a'
x = P(1, b=2).b, vars(D())['n'], E('a').name",
            "(2, 'd', 'A')",
        ),
        (
            "\
import copy
a = {'k': []}; b = copy.deepcopy(a); b['k'].append(1); x = len(a['k']), sorted({'b': 1, 'a': 2}, reverse=True)[0]",
            "(0, 'b')",
        ),
        (
            "\
x = sys.version_info >= (3, 8), sys.platform, hasattr(os, 'add_dll_directory'), getattr(sys, 'frozen', 0), os.getenv('UNSET')",
            "(True, 'linux', False, 0, None)",
        ),
    ]);
}

#[test]
fn an_update_works_in_place_and_evaluates_its_target_once() {
    check(&[
        ("a = [1]; x = a; a *= 2; a += (3,)", "[1, 1, 3]"),
        (
            "a = {1, 2}; b = a; a -= {2}; a ^= {5}; x = sorted(b)",
            "[1, 5]",
        ),
        (
            "x = []\ndef f(): x.append('f'); return 0\na = [1]; a[f()] += 1; x += a",
            "['f', 2]",
        ),
        (
            "class A:\n    def __iadd__(self, other): return 'i'\nx = A(); x += 1",
            "'i'",
        ),
    ]);
}

#[test]
fn a_variable_is_unbound_in_the_scope_that_owns_it() {
    check(&[
        (
            "a = 1\ndef f():\n    global a\n    del a\nf(); x = 'a' in globals()",
            "False",
        ),
        (
            "a = 1\ndef f():\n    try: a\n    except UnboundLocalError: return 'unbound'\n    a = 2\nx = f()",
            "'unbound'",
        ),
        (
            "try: 1 / 0\nexcept ZeroDivisionError as e: pass\nx = 'e' in globals(), float()",
            "(False, 0.0)",
        ),
    ]);
}

#[test]
fn what_is_not_modelled_leaves_its_effects_in_doubt() {
    for source in [
        "x = [1]; tool.change(x); x = x == [1]",
        "d = {'a': [1]}; tool.change(key=d); x = len(d['a']) == 1",
        "s = {1, 2}; s.pop(); x = len(s) == 2",
        "x = False\ntry: tool.run(); x = True\nexcept ValueError: pass",
        "try: 'a'.center(tool.width)\nexcept TypeError: x = False\nelse: x = True",
        "x = True\ntry: tool.run()\nexcept KeyError: pass\nexcept ValueError: x = False",
        "i = 0\nwhile True:\n    i += 1\n    if tool.is_done(): break\nx = i == 1",
        "x = list({3, 1})[0] == 3",
    ] {
        let program = format!("import tool\n{source}\nif x: ctypes.CDLL('liba.so')");
        assert_eq!(loads(&[("app.py", &program)]), ["liba.so?"], "{source}");
    }
}

#[test]
fn integer_division_rounds_down() {
    check(&[
        (
            "x = -7 // 2, 7 // -2, -7 // -2, -7 % 2, 7 % -2, -8 % 2",
            "(-4, -4, 3, 1, -1, 0)",
        ),
        ("import sys\nx = (-sys.maxsize - 1) % 255", "127"),
    ]);
}

#[test]
fn int_reads_prefixes_and_separators() {
    check(&[
        (
            "x = int('0x100', 0), int('-0b11', 2), int('0b11', 16), int(' 1_000 ')",
            "(256, -3, 2833, 1000)",
        ),
        ("try: x = int('0x10')\nexcept ValueError: x = 'no'", "'no'"),
        (
            "try: x = 'big'; int('9' * 20)\nexcept ValueError: x = 'no'",
            "'big'",
        ),
    ]);
}

#[test]
fn a_plus_after_a_literal_star_is_no_possessive_repeat() {
    let source = r"x = [re.match(p, '**+a').group() for p in ('[*+]+', r'\*+', r'\W++a\Z')]";
    check(&[(&format!("import re\n{source}"), "['**+', '**', '**+a']")]);
}

#[test]
fn overflows_and_endless_descriptors_end_only_their_statement() {
    check(&[
        ("import sys\nrange(0, -sys.maxsize - 1, -1)\nx = 1", "1"),
        (
            "class A: __getattr__ = object.__getattribute__\nhasattr(A(), 'y')\nx = 1",
            "1",
        ),
        (
            "class D: pass\nd = D()\nD.__get__ = D.__call__ = d\ntry: d()\nexcept RecursionError: pass\nx = 1",
            "1",
        ),
    ]);
}

#[test]
fn the_last_piece_of_a_limited_split_keeps_its_spaces() {
    check(&[("x = ' a b  '.split(None, 1)", "['a', 'b  ']")]);
}

#[test]
fn the_names_of_an_instance_are_not_all_known() {
    let source = "class A: pass\nif '__reduce__' in dir(A()): ctypes.CDLL('libz.so')";
    assert_eq!(loads(&[("app.py", source)]), ["libz.so?"]);
}
