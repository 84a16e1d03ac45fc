import re

from _host import Any


def translate(pattern: str) -> str:
    for old, new in ((".", r"\."), ("+", r"\+"), ("?", "."), ("*", ".*"), ("[!", "[^")):
        pattern = pattern.replace(old, new)
    return pattern + "$"


def fnmatch(name: Any, pattern: str) -> bool:
    return re.match(translate(pattern), str(name)) is not None


fnmatchcase = fnmatch


def filter(names: Any, pattern: str) -> Any:
    return [name for name in names if fnmatch(name, pattern)]
