import sys
import types

import _host
from _host import Any


def currentframe() -> Any:
    return sys._getframe(0)


def getfile(thing: Any) -> Any:
    if _host.likely(isinstance(thing, sys._Record)):
        return thing.f_globals["__file__"]
    return thing.__file__ if ismodule(thing) else sys.modules[thing.__module__].__file__


getsourcefile = getabsfile = getfile


def ismodule(thing: Any) -> bool:
    return isinstance(thing, types.ModuleType)


def isclass(thing: Any) -> bool:
    return isinstance(thing, type)


def isfunction(thing: Any) -> bool:
    return isinstance(thing, types.FunctionType)


def ismethod(thing: Any) -> bool:
    return isinstance(thing, types.MethodType)
