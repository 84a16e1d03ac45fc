import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, _spec

import _host
from _host import Any


def _spec_of(module: Any) -> Any:
    return _spec(module.__name__, vars(module).get("__file__"), vars(module).get("__path__"))


def resolve_name(name: str, package: Any) -> str:
    level = len(name) - len(name.lstrip("."))
    return package.rsplit(".", level - 1)[0] + "." + name[level:] if level else name


def find_spec(name: str, package: Any = None) -> Any:
    if not _host.is_known(name):
        return _host.unknown()
    name = resolve_name(name, package)
    if _host.is_standard(name):
        return ModuleSpec(name, _host.inert(), _host.unknown())
    parent = name.rpartition(".")[0]
    path = import_module(parent).__path__ if parent else None
    for finder in sys.meta_path:
        spec = (PathFinder if finder is _host.path_finder else finder).find_spec(name, path, None)
        if spec is not None:
            return spec
    # A requirement that was not given may bring it.
    return _host.unknown() if _host.setting("lacks_requirements") else None


def spec_from_file_location(
    name: str, location: Any = None, loader: Any = None, submodule_search_locations: Any = ...
) -> Any:
    file = str(location)
    folders = [file.rpartition("/")[0]] if _host.likely(file.endswith("/__init__.py")) else None
    if submodule_search_locations is not ...:
        folders = [file.rpartition("/")[0]] if submodule_search_locations == [] else submodule_search_locations
    return _spec(name, file, folders, loader)


def spec_from_loader(name: str, loader: Any, origin: Any = None, is_package: Any = None) -> Any:
    if hasattr(loader, "get_filename"):
        return spec_from_file_location(name, loader.get_filename(name), loader)
    return ModuleSpec(name, loader, origin, is_package)


def module_from_spec(spec: Any) -> Any:
    module = spec.loader.create_module(spec) if hasattr(spec.loader, "create_module") else None
    if module is None:
        module = type(sys)(spec.name)
    elif not _host.likely(isinstance(module, type(sys))):
        return module
    namespace = vars(module)
    namespace.update(__spec__=spec, __loader__=spec.loader)
    namespace.setdefault("__package__", spec.parent)
    if spec.has_location:
        namespace.setdefault("__file__", spec.origin)
    if spec.submodule_search_locations is not None:
        namespace.setdefault("__path__", spec.submodule_search_locations)
    return module


def _load(spec: Any) -> Any:
    sys.modules[spec.name] = module = module_from_spec(spec)
    if spec.loader is not None:
        try:
            spec.loader.exec_module(module)
        except ImportError:
            del sys.modules[spec.name]
            raise
    return sys.modules[spec.name]


class LazyLoader:
    """Its module runs when it is first used."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def exec_module(self, module: Any) -> None:
        def on_first_use(name: str) -> Any:
            del module.__getattr__
            self.loader.exec_module(module)
            return getattr(module, name)

        module.__getattr__ = on_first_use
