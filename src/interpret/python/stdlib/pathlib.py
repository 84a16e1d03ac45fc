import os
import posixpath

import _host
from _host import Any


class PurePath(os.PathLike):
    def __init__(self, *parts: Any) -> None:
        _host.open(self)
        path = posixpath.join("", *parts).replace("/./", "/").replace("//", "/").removeprefix("./")
        self._text = "." if _host.likely(path == "") else path if _host.likely(path == "/") else path.rstrip("/")

    def __str__(self) -> str:
        return self._text

    __fspath__ = as_posix = __str__

    def __eq__(self, other: Any) -> Any:
        return isinstance(other, PurePath) and self._text == other._text

    def __lt__(self, other: Any) -> bool:
        return self._text < other._text

    def joinpath(self, *parts: Any) -> Any:
        return Path(self._text, *parts)

    __truediv__ = joinpath

    def __rtruediv__(self, other: Any) -> Any:
        return Path(other, self._text)

    @property
    def parent(self) -> Any:
        return Path(posixpath.dirname(self._text))

    @property
    def parents(self) -> Any:
        if not _host.is_known(self._text):
            return _host.unknown()
        return [] if _host.likely(self._text in ("/", ".")) else [self.parent, *self.parent.parents]

    @property
    def parts(self) -> Any:
        return tuple([part or "/" for part in self._text.split("/")])

    @property
    def name(self) -> str:
        return posixpath.basename(self._text)

    @property
    def stem(self) -> str:
        return posixpath.splitext(self.name)[0]

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.name)[1]

    @property
    def suffixes(self) -> Any:
        return ["." + part for part in self.name.split(".")[1:]]

    def with_name(self, name: str) -> Any:
        return self.parent / name

    def with_suffix(self, suffix: str) -> Any:
        return self.with_name(self.stem + suffix)

    def is_absolute(self) -> bool:
        return self._text.startswith("/")

    def relative_to(self, other: Any) -> Any:
        return Path(posixpath.relpath(self._text, other))

    def match(self, pattern: str) -> bool:
        from fnmatch import fnmatch

        return fnmatch(self._text, pattern) or fnmatch(self._text, "*/" + pattern)


class Path(PurePath):
    exists, is_file, is_dir, is_symlink = posixpath.exists, posixpath.isfile, posixpath.isdir, posixpath.islink
    open, stat, samefile, mkdir = open, os.stat, posixpath.samefile, _host.inert()

    @staticmethod
    def cwd() -> Any:
        return Path(os.getcwd())

    @staticmethod
    def home() -> Any:
        return Path("~").expanduser()

    def __enter__(self) -> Any:
        return self

    def absolute(self) -> Any:
        return Path(os.getcwd(), self) if _host.is_known(self._text) else self

    def resolve(self, strict: bool = False) -> Any:
        return Path(posixpath.realpath(os._existing(self) if strict else self))

    def expanduser(self) -> Any:
        return Path(posixpath.expanduser(self))

    def readlink(self) -> Any:
        return Path(os.readlink(self))

    def iterdir(self) -> Any:
        return (self / name for name in os.listdir(self))

    def glob(self, pattern: str) -> Any:
        return (Path(path) for path in _host.glob(f"{self}/{pattern}"))

    def rglob(self, pattern: str) -> Any:
        return self.glob(f"**/{pattern}")

    def read_text(self, *args: Any, **kwargs: Any) -> Any:
        return open(self).read()

    read_bytes = read_text


PosixPath, PurePosixPath = Path, PurePath
