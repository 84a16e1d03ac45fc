import _host
from _host import Any


def which(cmd: Any, mode: int = 1, path: Any = None) -> Any:
    for folder in (path or _host.variable("PATH")).split(":"):
        if _host.kind(f"{folder}/{cmd}") == "file":
            return f"{folder}/{cmd}"
    return None
