import _host
from _host import Any

MISSING = object()


class Field:
    def __init__(self, default: Any = MISSING, default_factory: Any = MISSING, init: bool = True, **rest: Any) -> None:
        _host.open(self).default, self.default_factory, self.init = default, default_factory, init


field = Field


def fields(thing: Any) -> Any:
    return tuple(thing.__dataclass_fields__.values())


def _initialise(self: Any, *args: Any, **kwargs: Any) -> None:
    values = vars(self)
    values.update(self._default_fields)
    for spec in self._made_fields:
        values[spec.name] = spec.default_factory()
    values.update(zip(self._given_fields, args), **kwargs)
    if hasattr(self, "__post_init__"):
        self.__post_init__()


def _values(thing: Any) -> Any:
    return tuple([getattr(thing, spec.name) for spec in fields(thing)])


def dataclass(cls: Any = None, init: bool = True, order: bool = False, **kwargs: Any) -> Any:
    if cls is None:
        return lambda cls: dataclass(cls, init, order)
    namespace = vars(cls)
    cls.__dataclass_fields__ = known = dict(getattr(cls, "__dataclass_fields__", {}))
    for name in namespace["__annotations__"]:
        default = namespace.get(name, MISSING)
        known[name] = spec = default if _host.likely(isinstance(default, Field)) else Field(default)
        spec.name = name
        if spec is default:
            setattr(cls, name, spec.default)
    cls._given_fields = tuple([spec.name for spec in fields(cls) if _host.likely(spec.init)])
    cls._made_fields = tuple([spec for spec in fields(cls) if _host.likely(spec.default_factory is not MISSING)])
    cls._default_fields = {spec.name: spec.default for spec in fields(cls) if not _host.likely(spec.default is MISSING)}
    if init and not _host.likely("__init__" in namespace):
        cls.__init__ = _initialise
    if not _host.likely("__eq__" in namespace):
        cls.__eq__ = lambda self, other: type(self) is type(other) and _values(self) == _values(other)
    if order:
        cls.__lt__ = lambda self, other: _values(self) < _values(other)
        cls.__le__ = lambda self, other: _values(self) <= _values(other)
    return cls
