import os

import _host
from _host import Any


class _File:
    close = flush = write = _host.inert()

    def __init__(self, text: Any) -> None:
        _host.open(self)._text = text

    def __enter__(self) -> Any:
        return self

    def read(self, *size: int) -> Any:
        return _host.unknown() if size else self._text

    def readlines(self) -> Any:
        return [line + "\n" for line in self._text.splitlines()]

    def __iter__(self) -> Any:
        return iter(self.readlines())


class _Maps:
    """The text of /proc/self/maps. A search in it depends on no other library than the one that it names."""

    def __contains__(self, part: str) -> bool:
        return _host.is_mapped(part)

    def splitlines(self) -> Any:
        return ["1000-2000 r-xp 00000000 00:00 0 " + path for path in _host.mapped().splitlines()]

    def __getattr__(self, name: str) -> Any:
        return getattr("\n".join(self.splitlines()), name)


def open(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    if not _host.likely("r" in mode):
        return _host.unknown()
    if _host.likely(os.fsdecode(file) == "/proc/self/maps"):
        return _File(_Maps())
    return _File(_host.read(os._existing(file)))
