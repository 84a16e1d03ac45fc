import os

import _host
from _host import Any


class _File:
    close = flush = write = _host.inert()

    def __init__(self, text: Any) -> None:
        _host.open(self)._text = text

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: Any) -> None:
        pass

    def read(self, *size: int) -> Any:
        text = _host.unknown() if size else self._text
        # The position in the file is not modelled.
        self._text = _host.unknown()
        return text

    def readline(self) -> Any:
        line, end, self._text = self._text.partition("\n")
        return line + end

    def seek(self, *position: int) -> Any:
        return self.read(0)

    def readlines(self) -> Any:
        text = self.read()
        if _host.likely(isinstance(text, _Maps)):
            return [line + "\n" for line in text.splitlines()]
        *lines, last = text.split("\n")
        return [line + "\n" for line in lines] + ([last] if last else [])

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
    if not _host.likely("r" in mode and "+" not in mode):
        return os._change(file)
    if _host.likely(os.fsdecode(file) == "/proc/self/maps"):
        return _File(_Maps())
    if _host.likely(_host.kind(os._existing(file)) == "folder"):
        raise os._error(IsADirectoryError, 21, "Is a directory", os.fsdecode(file))
    text = _host.read(os.fsdecode(file))
    return _File(text.encode() if "b" in mode else text.replace("\r\n", "\n"))
