import os

import _host
from _host import Any


def glob(pathname: Any, root_dir: Any = None, recursive: bool = False, **kwargs: Any) -> Any:
    pattern = os.fsdecode(pathname) if recursive else os.fsdecode(pathname).replace("**", "*")
    if root_dir is None:
        return _host.glob(pattern)
    return [path.removeprefix(f"{root_dir}/") for path in _host.glob(f"{root_dir}/{pattern}")]


def iglob(*args: Any, **kwargs: Any) -> Any:
    return iter(glob(*args, **kwargs))


escape = os.fsdecode
