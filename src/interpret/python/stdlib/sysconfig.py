import sys

import _host
from _host import Any

_version, _suffix = f"3.{sys.version_info[1]}", _host.setting("suffixes")[0]


def get_python_version() -> str:
    return _version


def get_platform() -> str:
    return "linux-" + _host.setting("machine")


def get_paths() -> Any:
    library = f"{sys.base_prefix}/lib/python{_version}"
    site = [*_host.setting("sites"), library + "/site-packages"][0]
    paths = {"stdlib": library, "platstdlib": library, "purelib": site, "platlib": site}
    return _host.open({**paths, "data": sys.prefix, "scripts": sys.prefix + "/bin"})


def get_path(name: str) -> Any:
    return get_paths()[name]


def get_config_vars(*names: str) -> Any:
    known = {"EXT_SUFFIX": _suffix, "SOABI": _suffix[1:-3], "SHLIB_SUFFIX": ".so", "SO": None, "VERSION": _version}
    known.update(prefix=sys.base_prefix, base=sys.prefix, platbase=sys.prefix, py_version_short=_version)
    known.update(Py_GIL_DISABLED=int(_host.setting("free_threaded")), Py_DEBUG=0, ABIFLAGS=sys.abiflags)
    _host.open(known)
    return [known[name] for name in names] if names else known


def get_config_var(name: str) -> Any:
    return get_config_vars()[name]
