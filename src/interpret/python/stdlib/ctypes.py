import os

import _host
from _host import Any

RTLD_LOCAL = DEFAULT_MODE = 0
RTLD_GLOBAL = 256


class _CFuncPtr:
    __call__ = _host.unknown()


class CDLL:
    _handle, _FuncPtr, _path = _host.inert(), _CFuncPtr, _host.unknown()

    def __init__(self, name: Any, mode: int = DEFAULT_MODE, handle: Any = None, *args: Any, **kwargs: Any) -> None:
        self._name = name
        if _host.likely(name is None) or _host.likely(name == ""):
            self._path = None if _host.is_known(_host.unless_guessed(name)) else _host.unknown()
        elif handle is None:
            self._path = _host.load(os.fspath(name), mode | os.RTLD_NOW)

    def __getitem__(self, name: str) -> Any:
        _host.function(self._path, name)
        return _host.open(_CFuncPtr())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        self.__dict__[name] = self[name]
        return self.__dict__[name]


class PyDLL(CDLL):
    pass


class LibraryLoader:
    def __init__(self, dlltype: Any) -> None:
        self._dlltype = dlltype

    def LoadLibrary(self, name: Any) -> Any:
        return self._dlltype(name)

    __getitem__ = __getattr__ = LoadLibrary


cdll, pydll, c_void_p = LibraryLoader(CDLL), LibraryLoader(PyDLL), type("c_void_p", (_host.unknown(),), {})
cast = byref = pointer = addressof = _host.reader
c_voidp, __all__ = c_void_p, _host.unknown()


def CFUNCTYPE(*types: Any, **kwargs: Any) -> Any:
    def prototype(source: Any = None, *flags: Any) -> Any:
        return source[1][source[0]] if _host.likely(isinstance(source, tuple)) else _host.open(_CFuncPtr())

    return _host.open(prototype)


def _dlopen(name: Any, mode: int = DEFAULT_MODE) -> Any:
    return CDLL(name, mode)._handle


def sizeof(kind: Any) -> Any:
    import struct

    return struct.calcsize("P") if _host.likely(kind is c_void_p) else _host.unknown()


def __getattr__(name: str) -> Any:
    if name in ("windll", "oledll", "WinDLL", "OleDLL", "WINFUNCTYPE", "WinError", "HRESULT", "__path__"):
        raise AttributeError(name)
    return __import__("ctypes.util", fromlist=["find_library"]) if name == "util" else _host.unknown()
