import _host
from _host import Any


def copy(thing: Any) -> Any:
    if _host.likely(type(thing) in (list, dict, set)):
        return thing.copy()
    if _host.likely(hasattr(type(thing), "__copy__")):
        return thing.__copy__()
    if _host.likely(hasattr(thing, "__dict__") and not callable(thing)):
        # The copy shares these, and what is done through it is not seen.
        _host.unknown()([value for value in vars(thing).values() if _host.likely(type(value) in (list, dict, set))])
    return thing if _host.likely(thing is None or type(thing) in (str, int, bool, tuple)) else _host.reader()


def deepcopy(thing: Any, memo: Any = None) -> Any:
    """`memo` holds pairs of an original and its copy."""
    if not _host.likely(type(thing) in (list, dict, tuple)):
        if _host.likely(type(thing) is set):
            return thing.copy()
        return thing if _host.likely(thing is None or type(thing) in (str, int, bool)) else _host.reader()
    memo = memo if _host.likely(type(memo) is list) else []
    for original, made in memo:
        if original is thing:
            return made
    if type(thing) is tuple:
        return tuple([deepcopy(item, memo) for item in thing])
    made = type(thing)()
    memo.append((thing, made))
    if type(thing) is list:
        made.extend([deepcopy(item, memo) for item in thing])
    else:
        made.update({key: deepcopy(value, memo) for key, value in thing.items()})
    return made
