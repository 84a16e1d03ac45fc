import _host
from _host import Any


def which(cmd: Any, mode: int = 1, path: Any = None) -> Any:
    if _host.likely("/" in cmd):
        return cmd if _host.kind(cmd) == "file" else None
    for folder in (path or _host.variable("PATH")).split(":"):
        if _host.kind(f"{folder}/{cmd}") == "file":
            return f"{folder}/{cmd}"
    return None
