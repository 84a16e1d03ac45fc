"""Writes `src/interpret/python/standard.txt`: the standard modules, and the native parts that each import loads.

Also writes `releases.txt` beside it: the modules that only some releases have.

It fetches conda-forge's builds with `micromamba`, and imports each module once as it is and once without each part.
Run it from the repository's root.
"""

from __future__ import annotations

import subprocess
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path

MINORS = range(8, 15)
# The oldest that lists its own modules, and the newest.
MEASURED = (10, 14)
# The extension modules that need more than the C library.
PARTS = """_bz2 _crypt _ctypes _curses _curses_panel _dbm _decimal _elementtree _gdbm _hashlib _lzma _sqlite3 _ssl
_tkinter _uuid _zstd nis pyexpat readline zlib"""
TABLE = Path("src/interpret/python/standard.txt")
HEADER = """\
# The standard library's modules on Linux. Written by scripts/standard_modules.py.
# Before a colon stand the native parts that their import loads; one with `?` may fail without ending it.
"""
LIST = """
import importlib.util, pkgutil, sys
for name in sys.stdlib_module_names:
    spec = importlib.util.find_spec(name)
    if spec:
        folders = spec.submodule_search_locations or []
        below = [own.name for own in pkgutil.iter_modules(folders, name + ".") if "._" not in own.name]
        print(name, *(below if name not in ("encodings", "idlelib", "lib2to3", "turtledemo") else []))
"""
RELEASES_HEADER = """\
# The standard modules that only some releases have. Written by scripts/standard_modules.py.
# Before a colon stand the first and the last minor version of Python 3 that has them.
"""
PUBLIC = """
import pkgutil, sys
print(*sys.builtin_module_names, "collections.abc")
for module in pkgutil.iter_modules():
    if module.name not in ("encodings", "idlelib", "lib2to3", "pydoc_data", "test", "turtledemo"):
        folder = f"{module.module_finder.path}/{module.name}"
        print(module.name, *(below.name for below in pkgutil.iter_modules([folder], module.name + ".")))
"""
IMPORT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))
__import__(sys.argv[1])
print(*sys.modules)
"""
# Importing these opens a browser or a window.
UNSAFE = ("antigravity", "idlelib")


def loaded(python: Path, module: str, *without: str) -> list[str] | None:
    run = subprocess.run([python, "-I", "-S", "-c", IMPORT, module, *without], capture_output=True, text=True)
    return None if run.returncode else run.stdout.split()


def parts(python: Path, module: str) -> set[str]:
    modules = [] if module in UNSAFE else loaded(python, module) or []
    own = set(PARTS.split()) & {module, *modules}
    return {part + ("?" if loaded(python, module, part) else "") for part in own}


def table(groups: dict[str, list[str]]) -> str:
    lines = []
    for label, modules in sorted(groups.items()):
        lines += textwrap.wrap(" ".join(modules), 120, initial_indent=f"{label}: ", subsequent_indent=f"{label}: ")
    return "\n".join(lines) + "\n"


def write_releases(pythons: dict[int, Path]) -> None:
    minors = defaultdict(list)
    for minor, python in pythons.items():
        for module in set(subprocess.check_output([python, "-I", "-S", "-c", PUBLIC], text=True).split()):
            # Which private modules there are depends on the build.
            if "._" not in f".{module}" and not module.startswith("xx"):
                minors[module].append(minor)
    groups = defaultdict(list)
    for module, having in sorted(minors.items()):
        first = "" if min(having) == MINORS[0] else min(having)
        last = "" if max(having) == MINORS[-1] else max(having)
        is_as_its_package = "." in module and having == minors[module.partition(".")[0]]
        if (first or last) and not is_as_its_package:
            groups[f"{first}-{last}"].append(module)
    TABLE.with_name("releases.txt").write_text(RELEASES_HEADER + table(groups))


def write_parts(pythons: list[Path]) -> None:
    found: dict[str, set[str]] = {}
    for python in pythons:
        for module in subprocess.check_output([python, "-I", "-c", LIST], text=True).split():
            own = parts(python, module)
            # A part is certain only if every release that has the module needs it.
            common = own & found.get(module, own)
            found[module] = common | {part.rstrip("?") + "?" for part in (own | found.get(module, own)) - common}
    groups = defaultdict(list)
    for module, own in sorted(found.items()):
        if "." not in module or own != found[module.partition(".")[0]]:
            groups[" ".join(sorted(own))].append(module)
    TABLE.write_text(HEADER + table(groups))


def main() -> None:
    create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"]
    with tempfile.TemporaryDirectory() as folder:
        for minor in MINORS:
            subprocess.run([*create, f"{folder}/{minor}", f"python=3.{minor}"], check=True)
        pythons = {minor: Path(folder, f"{minor}/bin/python3") for minor in MINORS}
        write_releases(pythons)
        write_parts([pythons[minor] for minor in MEASURED])


if __name__ == "__main__":
    main()
