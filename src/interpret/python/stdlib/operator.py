from _host import Any

globals().update(lt=lambda a, b: a < b, le=lambda a, b: a <= b, eq=lambda a, b: a == b, ne=lambda a, b: a != b)
globals().update(gt=lambda a, b: a > b, ge=lambda a, b: a >= b, add=lambda a, b: a + b, or_=lambda a, b: a | b)


def itemgetter(*keys: Any) -> Any:
    return lambda thing: thing[keys[0]] if len(keys) == 1 else tuple([thing[key] for key in keys])


def attrgetter(name: str) -> Any:
    first, dot, rest = name.partition(".")
    return lambda thing: attrgetter(rest)(getattr(thing, first)) if dot else getattr(thing, first)
