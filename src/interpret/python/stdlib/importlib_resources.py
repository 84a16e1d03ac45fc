import sys
from importlib import import_module
from pathlib import Path

import _host
from _host import Any


def files(package: Any = None, anchor: Any = None) -> Any:
    module = package or anchor or _host.globals_of_caller(0)["__name__"]
    module = import_module(module) if _host.likely(isinstance(module, str)) else module
    if not _host.likely(isinstance(module, type(sys))):
        return Path(_host.unknown())
    return Path(module.__path__[0]) if "__path__" in vars(module) else Path(module.__file__).parent


def as_file(path: Any) -> Any:
    return path


def path(package: Any, *resource: str) -> Any:
    return files(package).joinpath(*resource)


def is_resource(package: Any, name: str) -> bool:
    return path(package, name).is_file()


def contents(package: Any) -> Any:
    return _host.names(str(files(package)))


def open_text(package: Any, resource: str, encoding: Any = None, errors: Any = None) -> Any:
    return open(path(package, resource))


def open_binary(package: Any, resource: str) -> Any:
    return open(path(package, resource), "rb")


def read_text(package: Any, resource: str, encoding: Any = None, errors: Any = None) -> Any:
    return open_text(package, resource).read()


def read_binary(package: Any, resource: str) -> Any:
    return open_binary(package, resource).read()
