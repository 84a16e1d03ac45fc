import _host
from _host import Any

NoneType, FunctionType, MethodType, GeneratorType, ModuleType = _host.setting("types")
LambdaType, MappingProxyType = FunctionType, dict


class SimpleNamespace:
    def __init__(self, **fields: Any) -> None:
        self.__dict__.update(fields)
