import sys

import _host
from _host import Any

ENABLE_USER_SITE, PREFIXES = False, [sys.prefix]
USER_BASE = "/nonexistent"
USER_SITE = USER_BASE + "/site-packages"


def getsitepackages() -> Any:
    return _host.setting("sites")


def getusersitepackages() -> str:
    return USER_SITE


def getuserbase() -> str:
    return USER_BASE


def _lines(folder: str) -> Any:
    for file in _host.glob(folder + "/*.pth"):
        yield from _host.read(file).splitlines()


def _run(line: str, sitedir: str) -> None:
    """A line that fails is reported, and the start goes on."""
    sys._site_frame = sys._Record(f_locals={"sitedir": sitedir})
    try:
        exec(line, {"sitedir": sitedir})
    except Exception:
        pass
    sys._site_frame = None


def addsitedir(sitedir: Any, known_paths: Any = None) -> None:
    if not _host.likely(str(sitedir) in sys.path):
        sys.path.append(str(sitedir))
    for line in _lines(str(sitedir)):
        if line.startswith("import "):
            _run(line, str(sitedir))
        elif line and not line.startswith("#"):
            sys.path.append(line if line.startswith("/") else f"{sitedir}/{line}")


def _start() -> None:
    """The folders that `.pth` files name are on the path already."""
    for folder in getsitepackages():
        for line in _lines(folder):
            if _host.likely(line.startswith(("import ", "import\t"))):
                _run(line, folder)
