import _host
from _host import Any

NoneType, FunctionType, MethodType, GeneratorType, ModuleType = _host.setting("types")
LambdaType = FunctionType


def MappingProxyType(mapping: Any) -> Any:
    """A view, which shows later changes. Code that works does not write to it."""
    return mapping


class SimpleNamespace:
    def __init__(self, **fields: Any) -> None:
        self.__dict__.update(fields)

    def __eq__(self, other: Any) -> Any:
        return isinstance(other, SimpleNamespace) and vars(self) == vars(other)
