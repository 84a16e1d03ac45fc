import _host
from _host import Any


def update_wrapper(wrapper: Any, wrapped: Any, assigned: Any = None, updated: Any = None) -> Any:
    if assigned is None:
        wrapper.__name__ = getattr(wrapped, "__name__", "")
        wrapper.__qualname__ = getattr(wrapped, "__qualname__", "")
        wrapper.__doc__ = getattr(wrapped, "__doc__", None)
        wrapper.__module__ = getattr(wrapped, "__module__", None)
    else:
        wrapper.__name__ = wrapper.__qualname__ = wrapper.__doc__ = wrapper.__module__ = _host.unknown()
    if updated is None and _host.likely(type(wrapped) is type(wraps) is type(wrapper)):
        vars(wrapper).update(vars(wrapped))
    wrapper.__wrapped__ = wrapped
    return wrapper


def wraps(wrapped: Any, assigned: Any = None, updated: Any = None) -> Any:
    return lambda wrapper: update_wrapper(wrapper, wrapped, assigned, updated)


class partial:
    def __init__(self, func: Any, *args: Any, **keywords: Any) -> None:
        self.func, self.args, self.keywords = func, args, keywords

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.func(*self.args, *args, **{**self.keywords, **keywords})


def _cached(function: Any, maxsize: Any, typed: bool) -> Any:
    results: Any = {}

    def cached(*args: Any, **kwargs: Any) -> Any:
        key = (*args, *kwargs.items()) if kwargs else args
        if not _host.likely(all([_host.is_known(argument) for argument in (*args, *kwargs.values())])):
            return function(*args, **kwargs)
        if typed:
            key = (*key, *[type(argument) for argument in args])
        if _host.likely(key in results):
            if maxsize is not None and _host.likely(len(results) > 1):
                results[key] = results.pop(key)
            return results[key]
        results[key] = result = function(*args, **kwargs)
        if maxsize is not None and _host.likely(len(results) > maxsize):
            del results[list(results)[0]]
        return result

    update_wrapper(cached, function).cache_clear = results.clear
    return _host.open(cached)


def cache(user_function: Any) -> Any:
    return _cached(user_function, None, False)


def lru_cache(maxsize: Any = 128, typed: bool = False) -> Any:
    if _host.likely(callable(maxsize)):
        return _cached(maxsize, 128, typed)
    return lambda function: _cached(function, maxsize, typed)


def singledispatch(function: Any) -> Any:
    """Which function serves is not known once one is registered, most often by its annotation."""

    def dispatch(*args: Any, **kwargs: Any) -> Any:
        return dispatch.chosen(*args, **kwargs)

    def choose(*args: Any, **kwargs: Any) -> Any:
        return _host.unknown()(tuple(registered), *args, **kwargs)

    def register(cls: Any, func: Any = None) -> Any:
        dispatch.chosen = choose
        if func is None and not _host.likely(type(cls) is type(register)):
            return lambda func: register(cls, func)
        registered.append(func or cls)
        return func or cls

    registered = [function]

    dispatch.chosen, dispatch.register = function, register
    return _host.open(update_wrapper(dispatch, function))


singledispatchmethod = singledispatch


class cached_property:
    def __init__(self, func: Any) -> None:
        self.func, self.attrname = func, getattr(func, "__name__", None)

    def __set_name__(self, owner: Any, name: str) -> None:
        self.attrname = name

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        vars(instance)[self.attrname] = value = self.func(instance)
        return value


def reduce(function: Any, items: Any, *initial: Any) -> Any:
    values = [*initial, *items]
    if not values:
        raise TypeError("reduce() of empty iterable with no initial value")
    result, *others = values
    for item in others:
        result = function(result, item)
    return result


def total_ordering(cls: Any) -> Any:
    given = [name for name in ("__lt__", "__le__", "__gt__", "__ge__") if _host.likely(name in vars(cls))]
    derived = {
        "__le__": lambda self, other: self < other or self == other,
        "__gt__": lambda self, other: not self < other and self != other,
        "__ge__": lambda self, other: not self < other,
    }
    for name in ("__lt__", *derived):
        if name not in given:
            setattr(cls, name, derived[name] if "__lt__" in given else lambda self, other: _host.unknown())
    return cls
