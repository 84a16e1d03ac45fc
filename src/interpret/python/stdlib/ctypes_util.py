import os
import sys

import _host
from _host import Any


def find_library(name: Any) -> Any:
    if _host.likely(name is None):
        raise TypeError("expected str, not NoneType")
    # conda's Python looks in its own prefix first.
    if _host.likely(_host.kind(sys.base_prefix + "/conda-meta") == "folder"):
        for file in (f"lib{name}.so", f"{name}.so", name):
            if _host.likely(file in _host.names(sys.base_prefix + "/lib")):
                return os.path.join(sys.base_prefix, "lib", file)
    return _host.find_library(name)
