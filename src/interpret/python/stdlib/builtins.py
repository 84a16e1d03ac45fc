import _host
from _host import Any

globals()["__debug__"] = True
_None, _Function, _Method, _Generator, _Module = _host.setting("types")
object.__new__ = _host.new
type.__new__ = _host.new_class
object.__doc__ = _host.unknown()
object.__module__ = "builtins"
NotImplemented, Ellipsis, frozenset = object(), object(), set

for _name in """aiter anext ascii bin breakpoint bytearray complex copyright credits divmod hash help hex id input
    license memoryview oct pow round slice
    __annotations__ __build_class__ __builtins__ __cached__ __loader__""".split():
    globals()[_name] = _host.unknown()
for _name in "__code__ __defaults__ __kwdefaults__ __annotations__ __closure__ __type_params__".split():
    setattr(_Function, _name, _host.unknown())
for _name in "real imag bit_length to_bytes from_bytes is_integer __index__ __int__ __float__".split():
    setattr(int, _name, _host.unknown())
    setattr(float, _name, _host.unknown())


class property:
    def __init__(self, fget: Any = None, fset: Any = None, fdel: Any = None, doc: Any = None) -> None:
        self.fget, self.fset, self.fdel = fget, fset, fdel

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else self.fget(instance)

    def __set__(self, instance: Any, value: Any) -> None:
        if self.fset is not None:
            self.fset(instance, value)

    def getter(self, function: Any) -> Any:
        return property(function, self.fset)

    def setter(self, function: Any) -> Any:
        return property(self.fget, function)

    def deleter(self, function: Any) -> Any:
        return self


class staticmethod:
    def __init__(self, function: Any) -> None:
        self.__func__ = function

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self.__func__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__func__(*args, **kwargs)


class classmethod:
    def __init__(self, function: Any) -> None:
        self.__func__ = function

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return _host.bind(self.__func__, owner)


class BaseException:
    __cause__ = __context__ = None
    __traceback__ = add_note = _host.inert()

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        self = _host.new(cls)
        self.args = args
        return self

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.args = args
        self.__dict__.update(kwargs)

    def __str__(self) -> str:
        return ", ".join([str(argument) for argument in self.args])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def with_traceback(self, traceback: Any) -> Any:
        return self


for _line in """BaseException Exception GeneratorExit KeyboardInterrupt SystemExit BaseExceptionGroup
    Exception ArithmeticError AssertionError AttributeError BufferError EOFError ExceptionGroup ImportError LookupError
    Exception MemoryError NameError OSError ReferenceError RuntimeError StopAsyncIteration StopIteration SyntaxError
    Exception SystemError TypeError ValueError Warning
    ArithmeticError FloatingPointError OverflowError ZeroDivisionError
    ImportError ModuleNotFoundError
    LookupError IndexError KeyError
    NameError UnboundLocalError
    OSError BlockingIOError ChildProcessError ConnectionError FileExistsError FileNotFoundError InterruptedError
    OSError IsADirectoryError NotADirectoryError PermissionError ProcessLookupError TimeoutError
    ConnectionError BrokenPipeError ConnectionAbortedError ConnectionRefusedError ConnectionResetError
    RuntimeError NotImplementedError RecursionError
    SyntaxError IndentationError TabError
    ValueError UnicodeError
    UnicodeError UnicodeDecodeError UnicodeEncodeError UnicodeTranslateError
    Warning BytesWarning DeprecationWarning EncodingWarning FutureWarning ImportWarning PendingDeprecationWarning
    Warning ResourceWarning RuntimeWarning SyntaxWarning UnicodeWarning UserWarning""".splitlines():
    _base, *_derived = _line.split()
    for _name in _derived:
        globals()[_name] = type(_name, (globals()[_base],), {})
IOError = EnvironmentError = OSError
ImportError.msg = property(str)
ImportError.name = ImportError.path = OSError.errno = OSError.strerror = OSError.filename = None


def _extends(*classes: Any) -> Any:
    def extend(methods: Any) -> None:
        for name, method in vars(methods).items():
            for native in classes if name not in ("__module__", "__annotations__", "__bases__") else ():
                setattr(native, name, method)

    return extend


def _derive(native: Any) -> None:
    def new(cls: Any, *args: Any, **kwargs: Any) -> Any:
        is_filled_later = native is list or native is dict or native is set
        return _host.instance(cls, native() if is_filled_later else native(*args))

    native.__new__ = new


for _native in (str, bytes, int, float, tuple, list, dict, set):
    _derive(_native)


@_extends(type)
class _Type:
    __subclasses__ = _host.unknown()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _host.instantiate(self, *args, **kwargs)

    def mro(self) -> Any:
        return list(self.__mro__)


@_extends(_Function)
class _Descriptor:
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else _host.bind(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self(*args, **kwargs)


@_extends(_Method)
class _Binding:
    def __new__(cls, function: Any, receiver: Any) -> Any:
        return _host.bind(function, receiver)


class _Spec:
    """Made when it is asked for, which it rarely is."""

    def __get__(self, module: Any, owner: Any = None) -> Any:
        from importlib.util import _spec_of

        module.__spec__ = _spec_of(module)
        return module.__spec__


@_extends(_Module)
class _Namespace:
    __spec__ = _Spec()
    __loader__ = _host.inert()

    def __init__(self, name: str, doc: Any = None) -> None:
        self.__dict__["__name__"] = name


@_extends(_Generator)
class _Resuming:
    close = _host.inert()

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        return next(self)

    def send(self, value: Any) -> Any:
        for item in _host.resume(self, value):
            return item
        raise StopIteration


@_extends(list, tuple)
class _Sequence:
    def index(self, wanted: Any) -> int:
        for place, item in enumerate(self):
            if item == wanted:
                return place
        raise ValueError(wanted)

    def count(self, wanted: Any) -> int:
        return len([item for item in self if item == wanted])

    def __add__(self, other: Any) -> Any:
        return _host.plain(self) + _host.plain(other)


@_extends(list)
class _List:
    def __init__(self, items: Any = ()) -> None:
        list.extend(self, items)

    def copy(self) -> Any:
        return list(self)

    def remove(self, wanted: Any) -> None:
        self.pop(self.index(wanted))

    def clear(self) -> None:
        self[:] = []

    def reverse(self) -> None:
        self[:] = self[::-1]

    def sort(self, key: Any = None, reverse: bool = False) -> None:
        self[:] = sorted(self, key=key, reverse=reverse)


@_extends(dict)
class _Dict:
    popitem = _host.unknown()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        dict.update(self, *args, **kwargs)

    @staticmethod
    def fromkeys(keys: Any, value: Any = None) -> Any:
        return {key: value for key in keys}

    def copy(self) -> Any:
        return dict(_host.plain(self))

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key: Any, *default: Any) -> Any:
        if default and key not in self:
            return default[0]
        value = self[key]
        dict.__delitem__(self, key)
        return value

    def clear(self) -> None:
        for key in list(self):
            del self[key]

    def __or__(self, other: Any) -> Any:
        return {**self, **other}


@_extends(set)
class _Set:
    remove, pop, symmetric_difference = set.discard, _host.unknown(), _host.unknown()

    def __init__(self, items: Any = ()) -> None:
        self.update(items)

    def update(self, *others: Any) -> None:
        for other in others:
            for item in other:
                self.add(item)

    def difference_update(self, other: Any) -> None:
        for item in list(other):
            self.discard(item)

    def clear(self) -> None:
        self.difference_update(self)

    def union(self, *others: Any) -> Any:
        return {item for group in (self, *others) for item in group}

    def intersection(self, other: Any) -> Any:
        return {item for item in other if item in self}

    def difference(self, other: Any) -> Any:
        return {item for item in self if item not in other}

    def issubset(self, other: Any) -> bool:
        return not self.difference(other)

    def issuperset(self, other: Any) -> bool:
        return all(item in self for item in other)

    def isdisjoint(self, other: Any) -> bool:
        return not self.intersection(other)

    copy = __or__ = union
    __and__, __sub__ = intersection, difference


def any(items: Any) -> bool:
    for item in items:
        if item:
            return True
    return False


def all(items: Any) -> bool:
    for item in items:
        if not item:
            return False
    return True


def enumerate(items: Any, start: int = 0) -> Any:
    for item in items:
        yield start, item
        start += 1


def zip(*sources: Any, strict: bool = False) -> Any:
    if _host.likely(len(sources) != 2):
        if not _host.likely(sources[1:]):
            return _ones(*sources)
        return ((first, *rest) for first, rest in _pairs(sources[0], zip(*sources[1:])))
    return _pairs(*sources)


def _ones(items: Any = ()) -> Any:
    return ((item,) for item in items)


def _pairs(firsts: Any, seconds: Any) -> Any:
    seconds = iter(seconds)
    for first in firsts:
        second = next(seconds, Ellipsis)
        if _host.likely(second is Ellipsis):
            return
        yield first, second


def map(function: Any, *sources: Any) -> Any:
    if _host.likely(len(sources) == 1):
        return (function(item) for item in sources[0])
    return (function(*row) for row in zip(*sources))


def filter(function: Any, items: Any) -> Any:
    return (item for item in items if (function or bool)(item))


def reversed(items: Any) -> Any:
    return iter(list(items)[::-1])


def sum(items: Any, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def min(*items: Any, key: Any = None, **named: Any) -> Any:
    return (sorted(items[0] if len(items) == 1 else items, key=key) + list(named.values()))[0]


def max(*items: Any, key: Any = None, **named: Any) -> Any:
    return (sorted(items[0] if len(items) == 1 else items, key=key, reverse=True) + list(named.values()))[0]


def abs(number: Any) -> Any:
    return -number if number < 0 else number


def compile(source: Any, *args: Any, **kwargs: Any) -> Any:
    return source


def open(*args: Any, **kwargs: Any) -> Any:
    import io

    return io.open(*args, **kwargs)


def exit(status: Any = None) -> None:
    raise SystemExit(status)


quit, print = exit, _host.inert()


def __getattr__(name: str) -> Any:
    raise AttributeError(name)
