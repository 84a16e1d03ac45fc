import _host
from _host import Any

NOFLAG, IGNORECASE, MULTILINE, DOTALL, UNICODE, VERBOSE, ASCII = 0, 2, 8, 16, 32, 64, 256
globals().update(I=IGNORECASE, M=MULTILINE, S=DOTALL, U=UNICODE, X=VERBOSE, A=ASCII)


class Match:
    def __init__(self, string: str, spans: Any, names: Any) -> None:
        _host.open(self).string, self._spans, self._names = string, spans, names

    def span(self, group: Any = 0) -> Any:
        return self._spans[self._names.get(group, group)] or (-1, -1)

    def start(self, group: Any = 0) -> int:
        return self.span(group)[0]

    def end(self, group: Any = 0) -> int:
        return self.span(group)[1]

    def __getitem__(self, group: Any, default: Any = None) -> Any:
        span = self._spans[self._names.get(group, group)]
        return default if span is None else self.string[span[0] : span[1]]

    def group(self, first: Any = 0, *others: Any) -> Any:
        return tuple([self[group] for group in (first, *others)]) if others else self[first]

    def groups(self, default: Any = None) -> Any:
        return tuple([self.__getitem__(group, default) for group in range(1, len(self._spans))])

    def groupdict(self, default: Any = None) -> Any:
        return {name: self.__getitem__(name, default) for name in self._names}


class Pattern:
    def __init__(self, pattern: Any, flags: int) -> None:
        _host.open(self).pattern, self._flags = pattern, flags

    def _find(self, string: str, pos: int, mode: str) -> Any:
        found = _host.search(self.pattern, self._flags, string, pos, mode)
        return Match(string, *found) if _host.likely(found) else found

    def search(self, string: str, pos: int = 0) -> Any:
        return self._find(string, pos, "search")

    def match(self, string: str, pos: int = 0) -> Any:
        return self._find(string, pos, "match")

    def fullmatch(self, string: str) -> Any:
        return self._find(string, 0, "fullmatch")

    def finditer(self, string: str) -> Any:
        return iter(self._all(string))

    def _all(self, string: str) -> Any:
        matches, found = [], self.search(string)
        while _host.likely(found):
            # After an empty match, Python tries for a longer one at the same place.
            if _host.likely(found.end() == found.start() and ("|" in self.pattern or "?" in self.pattern)):
                return _host.unknown()
            matches.append(found)
            start = found.end() + (found.end() == found.start())
            found = self.search(string, start) if _host.likely(start <= len(string)) else None
        return matches if _host.is_known(found) else _host.unknown()

    def findall(self, string: str) -> Any:
        rows = [found.groups("") or (found[0],) for found in self._all(string)]
        return [row[0] if len(row) == 1 else row for row in rows]

    def _cut(self, string: str, count: int, between: Any) -> Any:
        matches, parts, start = self._all(string), [], 0
        if not _host.is_known(matches):
            return _host.unknown()(between)
        for found in matches[: count or None]:
            parts += [string[start : found.start()], *between(found)]
            start = found.end()
        return [*parts, string[start:]]

    def split(self, string: str, maxsplit: int = 0) -> Any:
        return self._cut(string, maxsplit, Match.groups)

    def sub(self, repl: Any, string: str, count: int = 0) -> Any:
        def replacement(found: Any) -> Any:
            return [repl(found) if callable(repl) else _host.unknown() if "\\" in repl else repl]

        return "".join(self._cut(string, count, replacement))


def compile(pattern: Any, flags: int = 0) -> Any:
    return pattern if _host.likely(isinstance(pattern, Pattern)) else Pattern(pattern, flags)


def _function(method: Any) -> Any:
    return lambda pattern, string, flags=0: method(compile(pattern, flags), string)


search, match, fullmatch = _function(Pattern.search), _function(Pattern.match), _function(Pattern.fullmatch)
findall, finditer = _function(Pattern.findall), _function(Pattern.finditer)


def split(pattern: Any, string: str, maxsplit: int = 0, flags: int = 0) -> Any:
    return compile(pattern, flags).split(string, maxsplit)


def sub(pattern: Any, repl: Any, string: str, count: int = 0, flags: int = 0) -> Any:
    return compile(pattern, flags).sub(repl, string, count)


def escape(pattern: str) -> str:
    for special in "\\.+*?()[]{}|^$-&~# \t\n\r\v\f":
        pattern = pattern.replace(special, "\\" + special)
    return pattern
