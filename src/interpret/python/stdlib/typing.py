from collections import namedtuple

import _host
from _host import Any

TYPE_CHECKING = False
get_type_hints = get_args = get_origin = _host.reader
# The first release that has each of the newer names.
_SINCE = {"Annotated": 9, "Concatenate": 10, "ParamSpec": 10, "TypeAlias": 10, "TypeGuard": 10, "LiteralString": 11}
_SINCE.update(Never=11, NotRequired=11, Required=11, Self=11, TypeVarTuple=11, Unpack=11, TypeAliasType=12)
_SINCE.update(NoDefault=13, ReadOnly=13, TypeIs=13)


def cast(typ: Any, val: Any) -> Any:
    return val


def final(thing: Any) -> Any:
    return thing


override = runtime_checkable = no_type_check = final


def NewType(name: str, tp: Any) -> Any:
    return final


class _NamedTupleType(type):
    def __new__(mcs, name: str, bases: Any, namespace: Any) -> Any:
        if not bases:
            return type.__new__(mcs, name, bases, namespace)
        fields = list(namespace.get("__annotations__", ()))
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
    """Hints are inert."""
    if _host.setting("minor") < _SINCE.get(name, 0):
        raise AttributeError(name)
    return _host.inert() if name[0].isupper() or name == "overload" else _host.unknown()
