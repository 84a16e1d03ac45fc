import sys
from collections import namedtuple
from importlib import machinery, util

import _host
from _host import Any

ModuleInfo = namedtuple("ModuleInfo", "module_finder name ispkg")


def extend_path(path: Any, name: str) -> Any:
    parent, _, last_name = name.rpartition(".")
    folders = [f"{folder}/{last_name}" for folder in (sys.modules[parent].__path__ if parent else sys.path)]
    return [*path, *[folder for folder in folders if _host.likely(folder not in path and _host.kind(folder))]]


def iter_modules(path: Any = None, prefix: str = "") -> Any:
    for folder in sys.path if path is None else path:
        finder = machinery.FileFinder(folder, (machinery.SourceFileLoader, [".py"]))
        for name in {file.partition(".")[0] for file in _host.names(str(folder)) if "-info" not in file}:
            found = _host.locate(name, [str(folder)])
            if name != "__init__" and found and found[0]:
                yield ModuleInfo(finder, prefix + name, bool(found[1]))


def walk_packages(path: Any = None, prefix: str = "", onerror: Any = None) -> Any:
    for info in iter_modules(path, prefix):
        yield info
        if info.ispkg:
            try:
                package = __import__(info.name, None, None, ["*"])
            except ImportError:
                continue
            yield from walk_packages(package.__path__, info.name + ".")


def get_data(package: str, resource: str) -> Any:
    file = __import__(package, None, None, ["*"]).__file__
    return None if file is None else open(f"{file.rpartition('/')[0]}/{resource}", "rb").read()


def find_loader(name: str) -> Any:
    spec = util.find_spec(name)
    return spec and spec.loader


get_loader = find_loader
