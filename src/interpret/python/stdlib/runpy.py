import os
import sys
from importlib import import_module, util

import _host
from _host import Any


def _run(file: str, name: str, package: Any, init_globals: Any, alter_sys: bool) -> Any:
    module = type(sys)(name)
    vars(module).update(init_globals or {})
    vars(module).update(__name__=name, __file__=file, __package__=package, __doc__=_host.inert())
    if not alter_sys:
        _host.run(module, name, file)
        return vars(module)
    replaced, program = sys.modules.get(name), sys.argv[0]
    sys.modules[name], sys.argv[0] = module, file
    try:
        _host.run(module, name, file)
    finally:
        sys.modules[name], sys.argv[0] = replaced, program
        if replaced is None:
            del sys.modules[name]
    return vars(module)


def run_path(path_name: Any, init_globals: Any = None, run_name: Any = None) -> Any:
    file, name = os._existing(path_name), run_name or "<run_path>"
    if _host.likely(_host.kind(file) == "folder"):
        sys.path.insert(0, file)
        try:
            return run_path(file + "/__main__.py", init_globals, name)
        finally:
            sys.path.remove(file)
    return _run(file, name, name.rpartition(".")[0], init_globals, alter_sys=True)


def run_module(mod_name: str, init_globals: Any = None, run_name: Any = None, alter_sys: bool = False) -> Any:
    if _host.likely(_host.is_standard(mod_name)):
        return _host.unknown()()
    spec = util.find_spec(mod_name)
    if _host.likely(spec is None):
        import_module(mod_name)
        raise ImportError(f"No module named {mod_name}")
    if _host.likely(spec.submodule_search_locations is not None):
        return run_module(mod_name + ".__main__", init_globals, run_name, alter_sys)
    return _run(spec.origin, run_name or mod_name, spec.parent, init_globals, alter_sys)
