import sys
import types

import _host
from _host import Any

signature = getfullargspec = getdoc = getsource = getsourcelines = getmodule = getattr_static = unwrap = _host.reader
iscoroutinefunction = isgeneratorfunction = isasyncgenfunction = isbuiltin = isroutine = isabstract = _host.reader
iscoroutine = isgenerator = isawaitable = isdatadescriptor = ismethoddescriptor = get_annotations = _host.reader
Parameter = Signature = getmro = getmembers = _host.reader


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
