import _host
from _host import Any


def copy(thing: Any) -> Any:
    if _host.likely(type(thing) in (list, dict, set)):
        return thing.copy()
    return thing if _host.likely(thing is None or type(thing) in (str, int, bool, tuple)) else _host.unknown()


deepcopy = copy
