import _host
from _host import Any

unregister = _host.inert()


def register(func: Any, *args: Any, **kwargs: Any) -> Any:
    return func
