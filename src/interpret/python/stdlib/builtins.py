import _host
from _host import Any

# The interpreter defines these.
_members: Any
_range: Any
_unmodelled: Any

globals()["__debug__"] = True
_None, _Function, _Method, _Generator, _Module = _host.setting("types")
object.__new__ = _host.new
type.__new__ = _host.new_class
object.__doc__ = _host.unknown()
object.__module__ = "builtins"
NotImplemented, Ellipsis = object(), object()


def _leave_unknown(owner: Any, names: str) -> None:
    """What Python has must not be absent here."""
    for name in names.split():
        setattr(owner, name, _host.unknown())


for _name in """aiter anext breakpoint bytearray complex copyright credits help input license memoryview
    __annotations__ __build_class__ __builtins__ __cached__ __loader__""".split():
    globals()[_name] = _host.unknown()
hash = id = _host.reader
_leave_unknown(
    _Function, "__code__ __defaults__ __kwdefaults__ __annotations__ __closure__ __type_params__ __builtins__"
)
_leave_unknown(
    _Generator, "gi_code gi_frame gi_running gi_suspended gi_yieldfrom __name__ __qualname__ __length_hint__"
)
_leave_unknown(object, "__getstate__ __sizeof__ __subclasshook__")
for _native in (int, float):
    _leave_unknown(_native, "real imag conjugate is_integer as_integer_ratio")
    for _name in "add sub mul truediv floordiv mod divmod pow".split():
        _leave_unknown(_native, f"__{_name}__ __r{_name}__")
    _leave_unknown(_native, "__abs__ __bool__ __ceil__ __float__ __floor__ __int__ __neg__ __pos__ __round__ __trunc__")
    _leave_unknown(_native, "__lt__ __le__ __gt__ __ge__")
_leave_unknown(int, "bit_count bit_length denominator numerator to_bytes from_bytes __index__ __invert__")
_leave_unknown(int, "__and__ __or__ __xor__ __lshift__ __rshift__ __rand__ __ror__ __rxor__ __rlshift__ __rrshift__")
_leave_unknown(float, "fromhex hex __getformat__")
_leave_unknown(bytes, "fromhex __bytes__")
_leave_unknown(type, "__instancecheck__ __subclasscheck__ __prepare__ __basicsize__ __dictoffset__ __itemsize__")
_leave_unknown(type, "__text_signature__ __weakrefoffset__")
for _native in (int, float, str, bytes, tuple):
    _leave_unknown(_native, "__getnewargs__")
for _native, _names in (
    (str, "decode hex"),
    (bytes, "casefold encode format format_map isdecimal isidentifier isnumeric"),
):
    for _name in _names.split():
        delattr(_native, _name)


class property:
    def __init__(self, fget: Any = None, fset: Any = None, fdel: Any = None, doc: Any = None) -> None:
        self.fget, self.fset, self.fdel = fget, fset, fdel

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        if self.fget is None:
            raise AttributeError(_host.unknown())
        return self.fget(instance)

    def __set__(self, instance: Any, value: Any) -> None:
        if self.fset is None:
            _unmodelled()
        else:
            self.fset(instance, value)

    def __delete__(self, instance: Any) -> None:
        if self.fdel is None:
            _unmodelled()
        else:
            self.fdel(instance)

    def getter(self, function: Any) -> Any:
        return property(function, self.fset, self.fdel)

    def setter(self, function: Any) -> Any:
        return property(self.fget, function, self.fdel)

    def deleter(self, function: Any) -> Any:
        return property(self.fget, self.fset, function)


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
    __notes__ = __suppress_context__ = _host.unknown()

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        self = _host.new(cls)
        self.args = args
        return self

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.args = args
        if kwargs:
            _unmodelled()
            self.__dict__.update(kwargs)

    def __str__(self) -> str:
        if _host.likely(len(self.args) == 1):
            return repr(self.args[0]) if isinstance(self, KeyError) else str(self.args[0])
        return str(self.args) if self.args else ""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join([repr(argument) for argument in self.args])})"

    def with_traceback(self, traceback: Any) -> Any:
        return self


for _line in """BaseException Exception GeneratorExit KeyboardInterrupt SystemExit BaseExceptionGroup
    Exception ArithmeticError AssertionError AttributeError BufferError EOFError ImportError LookupError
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
    SyntaxError IndentationError
    IndentationError TabError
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
StopIteration.value = property(lambda self: self.args[0] if self.args else None)
_leave_unknown(SystemExit, "code")
_leave_unknown(AttributeError, "name obj")
_leave_unknown(NameError, "name")
_leave_unknown(SyntaxError, "filename lineno msg offset text")
_leave_unknown(UnicodeError, "encoding end object reason start")
ExceptionGroup = _host.open(type("ExceptionGroup", (_host.open(BaseExceptionGroup), Exception), {}))
_UnknownError = _host.open(type("Exception", (Exception,), {}))


def _new_system_error(cls: Any, *args: Any, **kwargs: Any) -> Any:
    """Given a number and a reason, `OSError` makes the subclass for that number."""
    if not _host.likely(len(args) > 1):
        return BaseException.__new__(cls, *args)
    if cls is OSError:
        cls = _SYSTEM_ERRORS[args[0]] if _host.likely(args[0] in _SYSTEM_ERRORS) else _SomeSystemError
    self = BaseException.__new__(cls, *args)
    self.errno, self.strerror, self.filename = (*args, None)[:3]
    return self


def _system_error_text(self: Any) -> str:
    if not _host.likely(len(self.args) > 1):
        return BaseException.__str__(self)
    text = f"[Errno {self.errno}] {self.strerror}"
    return text if self.filename is None else f"{text}: {self.filename!r}"


_SYSTEM_ERRORS = {2: FileNotFoundError, 13: PermissionError, 17: FileExistsError, 20: NotADirectoryError}
_SomeSystemError = _host.open(type("OSError", (OSError,), {}))
OSError.__new__, OSError.__str__ = _new_system_error, _system_error_text


def _caused(error: Any, cause: Any) -> Any:
    """`raise error from cause`."""
    if _host.likely(isinstance(error, type)):
        error = error()
    object.__setattr__(error, "__cause__", cause() if _host.likely(isinstance(cause, type)) else cause)
    return error


def _extends(*classes: Any) -> Any:
    def extend(methods: Any) -> None:
        for name, method in dict._items(vars(methods)):
            for native in classes if name not in ("__module__", "__annotations__", "__bases__") else ():
                setattr(native, name, method)

    return extend


def _derive(native: Any) -> None:
    def new(cls: Any, *args: Any, **kwargs: Any) -> Any:
        is_filled_later = native is list or native is dict or native is set
        return _host.instance(cls, native() if is_filled_later else native(*args, **kwargs))

    native.__new__ = new


for _native in (str, bytes, int, float, tuple, list, dict, set):
    _derive(_native)


@_extends(type)
class _Type:
    __subclasses__ = __base__ = __abstractmethods__ = __flags__ = _host.unknown()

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
    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        return next(self)

    def send(self, value: Any) -> Any:
        for item in _host.resume(self, value):
            return item
        raise StopIteration(_host.unknown())

    def throw(self, error: Any, *details: Any) -> Any:
        # The generator may have run on past the `yield` at which the error would arrive.
        if _host.unknown():
            _host.resume(self, None, error() if isinstance(error, type) else error)
        return _unmodelled()

    def close(self) -> None:
        try:
            items = _host.resume(self, None, GeneratorExit())
        except GeneratorExit:
            return
        if items:
            _unmodelled()


@_extends(list, tuple)
class _Sequence:
    def index(self, wanted: Any, /) -> int:
        for place, item in enumerate(_host.plain(self)):
            if item is wanted or item == wanted:
                return place
        raise ValueError(_host.unknown())

    def count(self, wanted: Any, /) -> int:
        return len([item for item in _host.plain(self) if item is wanted or item == wanted])

    def __add__(self, other: Any) -> Any:
        return _host.plain(self) + other

    def __mul__(self, count: Any) -> Any:
        return _host.plain(self) * count

    __rmul__ = __mul__


@_extends(list)
class _List:
    __reversed__ = _host.unknown()

    def __init__(self, items: Any = (), /) -> None:
        _host.plain(self)[:] = items

    def copy(self) -> Any:
        return list(_host.plain(self))

    def remove(self, wanted: Any, /) -> None:
        list.pop(self, list.index(self, wanted))

    def clear(self) -> None:
        _host.plain(self)[:] = []

    def reverse(self) -> None:
        _host.plain(self)[:] = _host.plain(self)[::-1]

    def sort(self, *, key: Any = None, reverse: bool = False) -> None:
        _host.plain(self)[:] = sorted(_host.plain(self), key=key, reverse=reverse)

    def __iadd__(self, items: Any) -> Any:
        list.extend(self, items)
        return self

    def __imul__(self, count: Any) -> Any:
        _host.plain(self)[:] = _host.plain(self) * count
        return self


@_extends(dict)
class _Dict:
    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        dict.update(self, *args, **kwargs)

    @classmethod
    def fromkeys(cls, keys: Any, value: Any = None, /) -> Any:
        made = cls()
        for key in keys:
            made[key] = value
        return made

    def copy(self) -> Any:
        return dict(_host.plain(self))

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        entries = _host.plain(self)
        if key not in entries:
            entries[key] = default
        return entries[key]

    def pop(self, key: Any, /, *default: Any) -> Any:
        entries = _host.plain(self)
        if default and key not in entries:
            return default[0]
        value = entries[key]
        del entries[key]
        return value

    def popitem(self) -> Any:
        if not _host.plain(self):
            raise KeyError(_host.unknown())
        key = list(_host.plain(self))[-1]
        return key, dict.pop(self, key)

    def clear(self) -> None:
        for key in list(_host.plain(self)):
            dict.__delitem__(self, key)

    def __reversed__(self) -> Any:
        return reversed(list(_host.plain(self)))

    def __or__(self, other: Any) -> Any:
        return NotImplemented if _host.likely(not isinstance(other, dict)) else {**self, **other}

    def __ior__(self, other: Any) -> Any:
        dict.update(self, other)
        return self


def _unknown_operator(self: Any, other: Any) -> Any:
    return _unmodelled()


def _set_operator(method: Any) -> Any:
    """An operator takes only sets, where its method takes any items."""

    def operator(self: Any, other: Any) -> Any:
        if _host.likely(not isinstance(other, (set, frozenset))):
            return NotImplemented
        result = method(self, other)
        return self if result is None else result

    return operator


class frozenset:
    __len__, __iter__, __contains__ = set.__len__, set.__iter__, set.__contains__

    def __new__(cls, items: Any = (), /) -> Any:
        members = set(items)
        return _host.instance(cls, members) if _host.is_known(members) else members


def _like(original: Any, items: Any) -> Any:
    return frozenset(items) if isinstance(original, frozenset) else items


@_extends(set, frozenset)
class _AnySet:
    def copy(self) -> Any:
        return _like(self, set(self))

    def union(self, *others: Any) -> Any:
        return _like(self, {item for group in (self, *others) for item in _members(group)})

    def intersection(self, other: Any, /) -> Any:
        return _like(self, {item for item in _members(other) if item in self})

    def difference(self, other: Any, /) -> Any:
        unwanted = set(other)
        return _like(self, {item for item in _members(self) if item not in unwanted})

    def symmetric_difference(self, other: Any, /) -> Any:
        other = set(other)
        return _like(self, set.union(set.difference(self, other), set.difference(other, self)))

    def issubset(self, other: Any, /) -> bool:
        return not set.difference(self, other)

    def issuperset(self, other: Any, /) -> bool:
        return all(item in self for item in _members(other))

    def isdisjoint(self, other: Any, /) -> bool:
        return not set.intersection(self, other)

    __or__, __and__ = _set_operator(union), _set_operator(intersection)
    __sub__, __xor__ = _set_operator(difference), _set_operator(symmetric_difference)


@_extends(set)
class _Set:
    def __init__(self, items: Any = (), /) -> None:
        set.clear(self)
        set.update(self, items)

    def update(self, *others: Any) -> None:
        for other in others:
            for item in _members(other):
                set.add(self, item)

    def remove(self, item: Any, /) -> None:
        if item not in self:
            raise KeyError(item)
        set.discard(self, item)

    def pop(self) -> Any:
        return _unmodelled(self)

    def difference_update(self, other: Any, /) -> None:
        for item in _members(other):
            set.discard(self, item)

    def intersection_update(self, other: Any, /) -> None:
        set.difference_update(self, set.difference(self, other))

    def symmetric_difference_update(self, other: Any, /) -> None:
        kept = set.symmetric_difference(self, other)
        set.clear(self)
        set.update(self, kept)

    def clear(self) -> None:
        set.difference_update(self, self)

    __ior__, __iand__ = _set_operator(update), _set_operator(intersection_update)
    __isub__, __ixor__ = _set_operator(difference_update), _set_operator(symmetric_difference_update)


class _View:
    """What `keys`, `values` and `items` give. The interpreter sets `_mapping`."""

    _mapping: Any
    mapping = _host.unknown()

    def __len__(self) -> int:
        return len(self._mapping)

    def __reversed__(self) -> Any:
        return reversed(list(self))


class _SetView(_View):
    def isdisjoint(self, other: Any, /) -> bool:
        return set(self).isdisjoint(other)

    def __or__(self, other: Any) -> Any:
        return set(self).union(other)

    def __and__(self, other: Any) -> Any:
        return set(self).intersection(other)

    def __sub__(self, other: Any) -> Any:
        return set(self).difference(other)

    def __rsub__(self, other: Any) -> Any:
        return set(other).difference(self)

    __ror__, __rand__ = __or__, __and__
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __xor__ = __rxor__ = _unknown_operator


class _Keys(_SetView):
    def __iter__(self) -> Any:
        return iter(self._mapping)

    def __contains__(self, key: Any) -> bool:
        return key in self._mapping


class _Values(_View):
    def __iter__(self) -> Any:
        return iter(dict._values(self._mapping))


class _Items(_SetView):
    def __iter__(self) -> Any:
        return iter(dict._items(self._mapping))


_Keys.__name__, _Values.__name__, _Items.__name__ = "dict_keys", "dict_values", "dict_items"


class slice:
    __slots__ = ()
    indices = _host.unknown()
    __eq__ = _unknown_operator

    def __init__(self, first: Any, /, *others: Any) -> None:
        start, stop, step = (first, *others, None)[:3] if others else (None, first, None)
        vars(self).update(start=start, stop=stop, step=step)


class range:
    """It holds a tuple of its numbers."""

    __len__, __iter__, __contains__ = tuple.__len__, tuple.__iter__, tuple.__contains__
    count, index = tuple.count, tuple.index
    start = stop = step = _host.unknown()
    __add__ = __radd__ = __mul__ = __rmul__ = __lt__ = __le__ = __gt__ = __ge__ = _unknown_operator

    def __new__(cls, *bounds: Any) -> Any:
        numbers = _range(*bounds)
        return _host.instance(cls, numbers) if _host.is_known(numbers) else numbers

    def __getitem__(self, index: Any) -> Any:
        found = _host.plain(self)[index]
        return _host.instance(range, found) if _host.likely(isinstance(found, tuple)) else found

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, range) and _host.plain(self) == _host.plain(other)


def any(items: Any, /) -> bool:
    for item in items:
        if item:
            return True
    return False


def all(items: Any, /) -> bool:
    for item in items:
        if not item:
            return False
    return True


def enumerate(iterable: Any, start: int = 0) -> Any:
    return _numbered(iter(iterable), start + 0)


def _numbered(items: Any, start: int) -> Any:
    for item in items:
        yield start, item
        start += 1


def zip(*sources: Any, strict: bool = False) -> Any:
    if strict:
        _unmodelled()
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


def filter(function: Any, items: Any, /) -> Any:
    return (item for item in items if (item if function is None else function(item)))


def reversed(items: Any, /) -> Any:
    if _host.likely(isinstance(items, (list, tuple, str, bytes, range))):
        return iter(list(items)[::-1])
    return items.__reversed__() if _host.likely(hasattr(items, "__reversed__")) else _unmodelled()


def sum(items: Any, /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def _first_in_order(given: Any, key: Any, default: Any, reverse: bool) -> Any:
    items = sorted(given[0] if len(given) == 1 else given, key=key, reverse=reverse)
    if items:
        return items[0]
    if default is _NO_DEFAULT:
        raise ValueError(_host.unknown())
    return default


_NO_DEFAULT = object()


def min(first: Any, /, *others: Any, key: Any = None, default: Any = _NO_DEFAULT) -> Any:
    return _first_in_order((first, *others), key, default, reverse=False)


def max(first: Any, /, *others: Any, key: Any = None, default: Any = _NO_DEFAULT) -> Any:
    return _first_in_order((first, *others), key, default, reverse=True)


def abs(number: Any, /) -> Any:
    if _host.likely(type(number) in (int, bool, float)):
        return -number if number < 0 else number + 0
    return _by_method(number, "__abs__")


def _by_method(owner: Any, name: str, *args: Any) -> Any:
    method = getattr(type(owner), name, _unmodelled)
    return method(owner, *args)


def divmod(dividend: Any, divisor: Any, /) -> Any:
    if _host.likely(type(dividend) is int and type(divisor) is int):
        return dividend // divisor, dividend % divisor
    return _by_method(dividend, "__divmod__", divisor)


def pow(base: Any, exp: Any, mod: Any = None) -> Any:
    return base**exp if mod is None else _unmodelled()


def round(number: Any, *args: Any, **kwargs: Any) -> Any:
    return _by_method(number, "__round__", *args, *kwargs.values())


def hex(number: Any, /) -> str:
    return "-0x%x" % -number if number < 0 else "0x%x" % number


def ascii(value: Any, /) -> str:
    text = repr(value)
    return text if text.isascii() else _unmodelled()


bin = oct = _unmodelled


def compile(source: Any, *args: Any, **kwargs: Any) -> Any:
    _unmodelled()
    return source


def open(*args: Any, **kwargs: Any) -> Any:
    import io

    return io.open(*args, **kwargs)


def exit(*status: Any) -> None:
    raise SystemExit(*status)


quit, print = exit, _host.inert()


def __getattr__(name: str) -> Any:
    raise AttributeError(name)
