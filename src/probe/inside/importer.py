"""Performs the import under test in the target's own Python, then hands the process to the agent.

Arguments: the check's id, the agent's path, the script for after a successful import, the script that loads the
native files directly, and the modules. It imports nothing with a native part before them.
"""

from __future__ import annotations

import os
import sys
from types import FrameType

RECORDS = 199  # The supervisor opens it, since the import may redirect stdout.
# The kinds of record; `protocol.rs` says what each means.
RECORD_PASSED = "P"
RECORD_LOAD_FAILED = "F"
RECORD_IMPORT_RAISED = "O"
LOADER_ERRORS = (
    "cannot open shared object",
    "undefined symbol",
    "not found (required by",
    "file too short",
    "invalid ELF header",
    "wrong ELF class",
    "ELF load command",
    "executable stack",
    "static TLS",
    "failed to map segment",
    "cannot read file data",
    "cannot dynamically load",
    "Error loading shared library",
    "Error relocating",
)
# Whom an exception without a word from the loader is put down to; `raised.rs` reads these.
BLAME_PACKAGE = "package"
BLAME_REQUIREMENT = "requirement"
LONGEST_CHAIN = 20


def chain(error: BaseException) -> list[BaseException]:
    """The error, and those that it wraps."""
    errors = [error]
    while len(errors) < LONGEST_CHAIN:
        cause = errors[-1].__cause__ or errors[-1].__context__
        if cause is None:
            break
        errors.append(cause)
    return errors


def summary(error: BaseException) -> str:
    return type(error).__name__ + ": " + str(error).strip().partition("\n")[0]


def loader_error(errors: list[BaseException]) -> str:
    """The loader's own message, also where the package has wrapped it in another error."""
    lines = (line for error in reversed(errors) for line in str(error).splitlines())
    return next((line.strip() for line in lines if any(text in line for text in LOADER_ERRORS)), "")


def blame(errors: list[BaseException], modules: tuple[str, ...]) -> str:
    """Whether a module of the package itself is wanting, or one of another."""
    for error in errors:
        if not isinstance(error, ImportError):
            continue
        is_own = any(f"{error.name}.".startswith(f"{module}.") for module in modules)
        if isinstance(error, ModuleNotFoundError) and error.name:
            return BLAME_PACKAGE if is_own else BLAME_REQUIREMENT
        if (is_own and "cannot import name" in str(error)) or "module export function" in str(error):
            return BLAME_PACKAGE
    return ""


class Lookups:
    """Watches for the last library that the import asks ctypes for, since a package may swallow that failure."""

    def __init__(self) -> None:
        self.name = ""
        self.is_search = False
        self.frames: list[FrameType] = []

    def hear(self, event: str, arguments: tuple[object, ...]) -> None:
        if event not in ("ctypes.dlopen", "subprocess.Popen"):
            return
        frames = [sys._getframe()]
        while frames[-1].f_back:
            frames.append(frames[-1].f_back)
        # `find_library` has no event of its own, but it runs `ldconfig`.
        searches = [
            frame
            for frame in frames
            if (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("ctypes.util", "find_library")
        ]
        if event == "ctypes.dlopen" and arguments[0]:
            self.name, self.is_search, self.frames = str(arguments[0]), False, frames
        elif searches:
            self.name, self.is_search, self.frames = str(searches[0].f_locals.get("name")), True, frames

    def failure(self, errors: list[BaseException]) -> str:
        """How the last lookup fails, if code that was waiting for it went on to raise one of the errors."""
        if not any(origin(error) in self.frames for error in errors):
            return ""
        name, is_search = self.name, self.is_search
        import ctypes.util

        if is_search:
            return "" if ctypes.util.find_library(name) else f"find_library({name!r}) finds nothing"
        try:
            ctypes.CDLL(name)
        except OSError as error:
            return str(error)
        return ""


def origin(error: BaseException) -> FrameType | None:
    traceback = error.__traceback__
    while traceback and traceback.tb_next:
        traceback = traceback.tb_next
    return traceback.tb_frame if traceback else None


def explain(error: BaseException, modules: tuple[str, ...], lookups: Lookups) -> tuple[str, str, str]:
    """The kind of record for a failed import, and its two fields."""
    errors = chain(error)
    refusal, blamed = loader_error(errors), blame(errors, modules)
    if refusal:
        return RECORD_LOAD_FAILED, refusal, ""
    text = summary(error) + (f" (after {summary(errors[-1])})" if len(errors) > 1 else "")
    failure = "" if blamed else lookups.failure(errors)
    if not failure:
        return RECORD_IMPORT_RAISED, text, blamed
    if any(words in failure for words in LOADER_ERRORS):
        return RECORD_LOAD_FAILED, f"{text} (after {failure})", ""
    return RECORD_IMPORT_RAISED, f"{text} (after {failure})", BLAME_PACKAGE


def main(check: str, agent: str, script: str, direct_script: str, *modules: str) -> None:
    kind, text, blamed, lookups = RECORD_PASSED, "", "", Lookups()
    if hasattr(sys, "addaudithook"):  # From Python 3.8 on.
        sys.addaudithook(lookups.hear)
    try:
        for module in modules:
            __import__(module)
    except BaseException as error:  # A package may also give up with SystemExit.
        kind, text, blamed = explain(error, modules, lookups)
    record = "\037".join([kind, check, text[:2000], blamed])
    os.write(RECORDS, f"\036{record}\035".encode("utf-8", "replace"))
    if kind != RECORD_LOAD_FAILED:
        from importlib.machinery import ExtensionFileLoader, ModuleSpec

        os.environ["LAYOUTLINT_SCRIPT"] = script if kind == RECORD_PASSED else direct_script
        loader = ExtensionFileLoader("layoutlint_agent", agent)
        loader.create_module(ModuleSpec("layoutlint_agent", loader, origin=agent))
    os._exit(0)


if __name__ == "__main__":
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    main(*sys.argv[1:])
