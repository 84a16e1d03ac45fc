"""Writes `src/interpret/python/standard.txt`: the standard modules, and the native parts that each import loads.

It fetches conda-forge's builds with `micromamba`, and imports each module once as it is and once without each part.
Run it from the repository's root.
"""

from __future__ import annotations

import subprocess
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path

# The oldest that lists its own modules, and the newest.
RELEASES = ["3.10", "3.14"]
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


def main() -> None:
    found: dict[str, set[str]] = {}
    for release in RELEASES:
        with tempfile.TemporaryDirectory() as folder:
            create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"]
            subprocess.run([*create, f"{folder}/env", f"python={release}"], check=True)
            python = Path(folder, "env/bin/python3")
            for module in subprocess.check_output([python, "-I", "-c", LIST], text=True).split():
                own = parts(python, module)
                # A part is certain only if every release that has the module needs it.
                common = own & found.get(module, own)
                found[module] = common | {part.rstrip("?") + "?" for part in (own | found.get(module, own)) - common}
    groups = defaultdict(list)
    for module, own in sorted(found.items()):
        if "." not in module or own != found[module.partition(".")[0]]:
            groups[" ".join(sorted(own))].append(module)
    lines = [
        line
        for own, modules in sorted(groups.items())
        for line in textwrap.wrap(" ".join(modules), 120, initial_indent=f"{own}: ", subsequent_indent=f"{own}: ")
    ]
    TABLE.write_text(HEADER + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
