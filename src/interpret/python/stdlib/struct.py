import sys

import _host
from _host import Any


def calcsize(format: str) -> Any:
    return (8 if sys.maxsize > 2**32 else 4) if format in ("P", "l", "L", "n") else _host.unknown()
