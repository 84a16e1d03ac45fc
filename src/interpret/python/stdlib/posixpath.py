from os import _existing, fsdecode, getcwd

import _host
from _host import Any

sep, altsep, extsep, pathsep, curdir, pardir, devnull = "/", None, ".", ":", ".", "..", "/dev/null"


def join(first: Any, *parts: Any) -> str:
    path = fsdecode(first)
    for part in parts:
        part = fsdecode(part)
        if _host.likely(part.startswith("/")) or _host.likely(path == ""):
            path = part
        else:
            path = path + part if _host.likely(path.endswith("/")) else path + "/" + part
    return path.encode() if _host.likely(type(first) is bytes) else path  # type: ignore[return-value]


def split(path: Any) -> Any:
    head, slash, tail = fsdecode(path).rpartition("/")
    return (head + slash if _host.likely(head.strip("/") == "") else head.rstrip("/")), tail


def dirname(path: Any) -> str:
    return split(path)[0] if _host.likely("/" in fsdecode(path)) or _host.is_known(fsdecode(path)) else _host.unknown()


def basename(path: Any) -> str:
    return fsdecode(path).rpartition("/")[2]


def splitext(path: Any) -> Any:
    path = fsdecode(path)
    root, dot, suffix = path.rpartition(".")
    if _host.likely("/" in suffix) or _host.likely(basename(root).strip(".") == ""):
        return path, ""
    return root, dot + suffix


def splitdrive(path: Any) -> Any:
    return "", fsdecode(path)


def isabs(path: Any) -> bool:
    return fsdecode(path).startswith("/")


def normpath(path: Any) -> str:
    path = fsdecode(path)
    if not _host.is_known(path):
        return path
    parts: list[str] = []
    for part in _host.sure(path).split("/"):
        if part == ".." and parts and parts[-1] != "..":
            parts.pop()
        elif part not in ("", "."):
            parts.append(part)
    if _host.likely(isabs(path)):
        parts = [part for part in parts if part != ".."]
        root = "//" if _host.likely(path.startswith("//") and not path.startswith("///")) else "/"
        return path[:0] + root + "/".join(parts)
    # The first piece reads the argument, so that the result is a guess if the argument is one.
    return path[:0] + ("/".join(parts) or ".")


def abspath(path: Any) -> str:
    return normpath(join(getcwd(), path)) if _host.is_known(fsdecode(path)) else fsdecode(path)


def realpath(path: Any, *, strict: bool = False) -> str:
    if strict:
        _existing(path)
    return _host.real_path(fsdecode(path)) if _host.is_known(fsdecode(path)) else fsdecode(path)


def relpath(path: Any, start: Any = ".") -> str:
    parts, base = abspath(path).rstrip("/").split("/"), abspath(start).rstrip("/").split("/")
    while _host.likely(parts and base and parts[0] == base[0]):
        parts, base = parts[1:], base[1:]
    return "/".join([".."] * len(base) + parts) or "."


def expanduser(path: Any) -> str:
    path = fsdecode(path)
    if _host.likely(path == "~" or path.startswith("~/")):
        return _host.text(_host.variable("HOME")) + path[1:]
    return _host.unknown() if _host.likely(path.startswith("~")) else path


def expandvars(path: Any) -> str:
    return _host.unknown() if "$" in fsdecode(path) else fsdecode(path)


normcase = fsdecode


def exists(path: Any) -> bool:
    return _host.kind(fsdecode(path)) is not None


def lexists(path: Any) -> bool:
    return islink(path) or exists(path)


def isfile(path: Any) -> bool:
    return _host.kind(fsdecode(path)) == "file"


def isdir(path: Any) -> bool:
    return _host.kind(fsdecode(path)) == "folder"


def islink(path: Any) -> bool:
    return _host.link(fsdecode(path)) is not None


def samefile(first: Any, second: Any) -> bool:
    return realpath(first, strict=True) == realpath(second, strict=True)
