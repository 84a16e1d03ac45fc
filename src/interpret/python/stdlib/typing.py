from collections import namedtuple

import _host
from _host import Any

TYPE_CHECKING = False


def cast(kind: Any, value: Any) -> Any:
    return value


def final(thing: Any) -> Any:
    return thing


override = runtime_checkable = no_type_check = final


def NewType(name: str, kind: Any) -> Any:
    return final


class _NamedTupleType(type):
    def __new__(mcs, name: str, bases: Any, namespace: Any) -> Any:
        if not bases:
            return type.__new__(mcs, name, bases, namespace)
        fields = list(namespace["__annotations__"])
        base = namedtuple(name, fields, defaults=[namespace.pop(field) for field in fields if field in namespace])
        return type(name, (base,), namespace)

    def __call__(cls, name: str, fields: Any = ()) -> Any:
        return namedtuple(name, [field for field, _ in fields])


class NamedTuple(metaclass=_NamedTupleType):
    pass


class _TypedDictType(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return _host.inert() if cls is TypedDict else dict(*args, **kwargs)


class TypedDict(metaclass=_TypedDictType):
    pass


__all__ = _host.unknown()


def __getattr__(name: str) -> Any:
    """Hints are inert. Of the newer ones, code has its own copy where this Python lacks them."""
    return _host.inert() if name[0].isupper() or name == "overload" else _host.unknown()
