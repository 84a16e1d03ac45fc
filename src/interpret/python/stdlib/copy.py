import _host
from _host import Any


def copy(thing: Any) -> Any:
    if _host.likely(type(thing) in (list, dict, set)):
        return thing.copy()
    return thing if _host.likely(thing is None or type(thing) in (str, int, bool, tuple)) else _host.unknown()


def deepcopy(thing: Any, memo: Any = None) -> Any:
    if _host.likely(type(thing) is dict):
        return {key: deepcopy(value) for key, value in thing.items()}
    return [deepcopy(item) for item in thing] if _host.likely(type(thing) is list) else copy(thing)
