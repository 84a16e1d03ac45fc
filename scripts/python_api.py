"""Writes `src/catalog/data/python-api.txt`: which releases of CPython export each symbol of its C API.

It fetches conda-forge's build of each release with `micromamba`, and reads its exports with `nm`. To add a release,
extend `RELEASES` and run it again from the repository's root.
"""

from __future__ import annotations

import subprocess
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path

# A `t` marks a free-threaded build.
RELEASES = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]
TABLE = Path("src/catalog/data/python-api.txt")
HEADER = """\
# The C API that conda-forge's builds of CPython export on x86-64 Linux. Written by scripts/python_api.py.
# A line in brackets names releases, and the symbols below it are exported by exactly those.
"""


def exports(release: str, prefix: Path) -> set[str]:
    version = release.rstrip("t")
    # From 3.13 on, the name of a build says whether it is free-threaded.
    build = "*_cpython" if int(version.split(".")[1]) < 13 else "*_cp" + release.replace(".", "")
    create = ["micromamba", "create", "--quiet", "--yes", "--no-deps", "--channel", "conda-forge", "--prefix"]
    subprocess.run([*create, str(prefix), f"python={version}.*={build}"], check=True)
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", prefix / "bin/python3"], text=True)
    names = (line.split()[-1] for line in listing.splitlines())
    # Which standard modules are built in is each distribution's choice.
    return {name for name in names if name.startswith(("Py", "_Py", "PY_")) and not name.startswith("PyInit_")}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        exported = {release: exports(release, Path(folder, release)) for release in RELEASES}
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for symbol in sorted(set().union(*exported.values())):
        groups[tuple(release for release in RELEASES if symbol in exported[release])].append(symbol)
    order = sorted(groups, key=lambda group: (-len(group), [RELEASES.index(release) for release in group]))
    sections = (f"[{' '.join(group)}]\n{textwrap.fill(' '.join(groups[group]), width=120)}\n" for group in order)
    TABLE.write_text(HEADER + "".join(sections))


if __name__ == "__main__":
    main()
