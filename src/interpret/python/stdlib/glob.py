import os

import _host
from _host import Any


def glob(pathname: Any, *, root_dir: Any = None, recursive: bool = False) -> Any:
    pattern = os.fsdecode(pathname) if recursive else os.fsdecode(pathname).replace("**", "*")
    if _host.likely(pattern.endswith("**")):
        # It also matches files.
        return glob(pattern + "/", root_dir=root_dir, recursive=True)[:1] + glob(
            pattern + "/*", root_dir=root_dir, recursive=True
        )
    if root_dir is None:
        return _host.glob(pattern)
    return [path.removeprefix(f"{root_dir}/") for path in _host.glob(f"{root_dir}/{pattern}")]


def iglob(*args: Any, **kwargs: Any) -> Any:
    return iter(glob(*args, **kwargs))


def escape(pathname: Any) -> str:
    return os.fsdecode(pathname).replace("[", "[[]").replace("*", "[*]").replace("?", "[?]")
