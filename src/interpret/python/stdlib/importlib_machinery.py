import sys

import _host
from _host import Any

EXTENSION_SUFFIXES, SOURCE_SUFFIXES, BYTECODE_SUFFIXES = _host.setting("suffixes"), [".py"], [".pyc"]


def all_suffixes() -> Any:
    return SOURCE_SUFFIXES + BYTECODE_SUFFIXES + EXTENSION_SUFFIXES


class ModuleSpec:
    def __init__(self, name: str, loader: Any, origin: Any = None, is_package: Any = None) -> None:
        _host.open(self).name, self.loader, self.origin, self.has_location = name, loader, origin, False
        self.submodule_search_locations: Any = [] if is_package else None

    @property
    def parent(self) -> str:
        return self.name.rpartition(".")[0] if self.submodule_search_locations is None else self.name


class SourceFileLoader:
    def __init__(self, fullname: str, path: Any) -> None:
        _host.open(self).name, self.path = fullname, str(path)

    def create_module(self, spec: Any) -> Any:
        return None

    def exec_module(self, module: Any) -> None:
        _host.run(module, self.name, self.path)

    def get_filename(self, fullname: Any = None) -> str:
        return self.path

    def load_module(self, fullname: Any = None) -> Any:
        from importlib.util import _load

        return _load(_spec(self.name, self.path, None, self))


class ExtensionFileLoader(SourceFileLoader):
    def create_module(self, spec: Any) -> Any:
        module = type(sys)(spec.name)
        module.__package__ = spec.parent
        _host.run(module, spec.name, str(spec.origin))
        return module

    def exec_module(self, module: Any) -> None:
        pass


SourcelessFileLoader = SourceFileLoader


def _spec(name: str, file: Any, folders: Any, loader: Any = None) -> Any:
    if file is not None and loader is None:
        loader = (ExtensionFileLoader if _host.likely(file.endswith(".so")) else SourceFileLoader)(name, file)
    spec = ModuleSpec(name, loader, file)
    spec.submodule_search_locations, spec.has_location = folders or None, file is not None
    return spec


class PathFinder:
    @staticmethod
    def find_spec(fullname: str, path: Any = None, target: Any = None) -> Any:
        found = _host.locate(fullname.rpartition(".")[2], list(sys.path if path is None else path))
        return _spec(fullname, *found) if _host.likely(found) else found


class FileFinder:
    def __init__(self, path: Any, *loader_details: Any) -> None:
        self.path, self._loaders = str(path), loader_details

    def find_spec(self, fullname: str, target: Any = None) -> Any:
        name = fullname.rpartition(".")[2]
        for loader, suffixes in self._loaders:
            for suffix in suffixes:
                if _host.kind(f"{self.path}/{name}/__init__{suffix}") == "file":
                    return PathFinder.find_spec(fullname, [self.path])
                if name + suffix in _host.names(self.path):
                    file = f"{self.path}/{name}{suffix}"
                    return _spec(fullname, file, None, loader(fullname, file))
        return None
