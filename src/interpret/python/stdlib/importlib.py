import sys

import _host
from _host import Any

invalidate_caches = _host.inert()


def import_module(name: str, package: Any = None) -> Any:
    if not _host.likely(name.startswith(".")):
        return __import__(name, None, None, ["*"])
    return __import__(name.lstrip("."), {"__package__": package}, None, ["*"], len(name) - len(name.lstrip(".")))


def reload(module: Any) -> Any:
    if _host.likely(module.__file__.endswith(".py")):
        _host.run(module, module.__name__, module.__file__)
    return module


def __getattr__(name: str) -> Any:
    if name in ("abc", "machinery", "metadata", "resources", "util", "_bootstrap", "_bootstrap_external"):
        return import_module("importlib." + name)
    return sys.modules["builtins"].__import__ if name == "__import__" else _host.unknown()
