import os

import _host
from _host import Any

copyfile, copytree, rmtree = os._create, os._create, os._change


def copy(src: Any, dst: Any, *, follow_symlinks: bool = True) -> Any:
    is_folder = _host.likely(_host.kind(os.fsdecode(dst)) == "folder")
    return os._change(os.path.join(dst, os.path.basename(src)) if is_folder else dst)


copy2 = copy


def move(src: Any, dst: Any) -> Any:
    copy(src, dst)
    return os._change(src)


def _is_program(path: str) -> Any:
    return _host.kind(path) == "file" and _host.is_executable(path)


def which(cmd: Any, *, path: Any = None) -> Any:
    if _host.likely("/" in cmd):
        return cmd if _is_program(cmd) else None
    for folder in (path or _host.variable("PATH")).split(":"):
        if _is_program(f"{folder}/{cmd}"):
            return f"{folder}/{cmd}"
    return None
