import os
import posixpath

import _host
from _host import Any


class PurePath(os.PathLike):
    def __init__(self, *parts: Any) -> None:
        _host.open(self)
        path = posixpath.join("", *parts)
        while _host.likely("/./" in path or "//" in path):
            path = path.replace("/./", "/").replace("//", "/")
        path = "/" if _host.likely(path == "/.") else path.removeprefix("./").removesuffix("/.")
        self._text = "." if _host.likely(path == "") else path if _host.likely(path == "/") else path.rstrip("/")

    def __str__(self) -> str:
        return self._text

    __fspath__ = as_posix = __str__

    def __repr__(self) -> str:
        return _host.unknown()

    def __eq__(self, other: Any) -> Any:
        return isinstance(other, PurePath) and self._text == other._text

    def __lt__(self, other: Any) -> bool:
        return self.parts < other.parts

    def __le__(self, other: Any) -> bool:
        return self.parts <= other.parts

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
        if self._text in ("/", "."):
            return ("/",) if self._text == "/" else ()
        return tuple([part or "/" for part in self._text.split("/")])

    @property
    def name(self) -> str:
        return "" if _host.likely(self._text == ".") else posixpath.basename(self._text)

    def _split_name(self) -> Any:
        stem, suffix = posixpath.splitext(self.name)
        return (self.name, "") if _host.likely(suffix == ".") and _host.setting("minor") < 14 else (stem, suffix)

    @property
    def stem(self) -> str:
        return self._split_name()[0]

    @property
    def suffix(self) -> str:
        return self._split_name()[1]

    @property
    def suffixes(self) -> Any:
        return ["." + part for part in self.name.lstrip(".").split(".")[1:]]

    def with_name(self, name: str) -> Any:
        return self.parent / name

    def with_stem(self, stem: str) -> Any:
        return self.with_name(stem + self.suffix)

    def with_suffix(self, suffix: str) -> Any:
        return self.with_name(self.stem + suffix)

    def is_absolute(self) -> bool:
        return self._text.startswith("/")

    def is_relative_to(self, other: Any) -> bool:
        base = Path(other).parts
        return self.parts[: len(base)] == base and (bool(base) or not self.is_absolute())

    def relative_to(self, other: Any) -> Any:
        if not self.is_relative_to(other):
            raise ValueError(_host.unknown())
        return Path(*self.parts[len(Path(other).parts) :])

    def match(self, pattern: str) -> bool:
        from fnmatch import fnmatch

        parts, wanted = self.parts, Path(pattern).parts
        return len(wanted) <= len(parts) and all(map(fnmatch, parts[::-1], wanted[::-1]))


class Path(PurePath):
    exists, is_file, is_dir, is_symlink = posixpath.exists, posixpath.isfile, posixpath.isdir, posixpath.islink
    stat, samefile, mkdir = os.stat, posixpath.samefile, os.makedirs
    write_text = write_bytes = touch = symlink_to = unlink = rmdir = os._change
    chmod, rename, replace = os.chmod, os.rename, os.rename

    @staticmethod
    def cwd() -> Any:
        return Path(os.getcwd())

    @staticmethod
    def home() -> Any:
        return Path("~").expanduser()

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: Any) -> None:
        pass

    def absolute(self) -> Any:
        return Path(os.getcwd(), self) if _host.is_known(self._text) else self

    def resolve(self, strict: bool = False) -> Any:
        return Path(posixpath.realpath(self, strict=strict))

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

    def open(self, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        return open(self, mode)

    def read_text(self, encoding: Any = None, errors: Any = None) -> Any:
        return open(self).read()

    def read_bytes(self) -> Any:
        return open(self, "rb").read()


PosixPath, PurePosixPath = Path, PurePath
