import re

from _host import Any


def _translate(pattern: str) -> Any:
    def piece(found: Any) -> Any:
        text = found[0]
        if len(text) == 1:
            return {"*": ".*", "?": "."}.get(text) or re.escape(text)
        members = text[1:].replace("\\", "\\\\").replace("^", "\\^")
        return "[^" + members[1:] if members[0] == "!" else "[" + members

    return re.sub(r"\[(?:!.|[^!])[^\]]*\]|[^\w/]", piece, pattern)


def fnmatch(name: Any, pat: str) -> bool:
    return re.fullmatch(_translate(pat), str(name), re.DOTALL) is not None


fnmatchcase = fnmatch


def filter(names: Any, pat: str) -> Any:
    return [name for name in names if fnmatch(name, pat)]
