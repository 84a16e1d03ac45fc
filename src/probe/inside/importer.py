"""Performs the import under test in the target's own Python, then hands the process to the agent.

Arguments: the check's id, the agent's path, the script for after a successful import, the script that loads the
native files directly, and what to load: each a module, `=SOURCE` to be run, or `CHECK:MODULE:FUNCTION` for a console
script. It imports nothing with a native part before them.
"""

from __future__ import annotations

import os
import sys
from types import FrameType

RECORDS = 199  # The supervisor opens it, since the import may redirect stdout.
# The kinds of record; `protocol.rs` says what each means.
RECORD_BEGAN = "B"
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
BLAME_MODULE = "module"
BLAME_ARGUMENTS = "arguments"
BLAME_DONE = "done"
LONGEST_CHAIN = 20
SOURCE = "="
# Set where the process is started again for one later check; the import is reported already.
ONLY = "LAYOUTLINT_ONLY"


def chain(error: BaseException) -> list[BaseException]:
    """The error, and those that it wraps."""
    errors = [error]
    while len(errors) < LONGEST_CHAIN:
        cause = errors[-1].__cause__ or errors[-1].__context__
        if cause is None:
            break
        errors.append(cause)
    return errors


def message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:  # Its own `__str__` may be at fault.
        return ""


def summary(error: BaseException) -> str:
    return type(error).__name__ + ": " + message(error).strip().partition("\n")[0]


def loader_error(errors: list[BaseException]) -> str:
    """The loader's own message, also where the package has wrapped it in another error."""
    lines = (line for error in reversed(errors) for line in message(error).splitlines())
    return next((line.strip() for line in lines if any(text in line for text in LOADER_ERRORS)), "")


class Arguments(list):  # type: ignore[type-arg]  # Python 3.8 cannot subscript it.
    """A `sys.argv` that notes being read, since a program may give up for want of its arguments."""

    was_read = False

    def __getitem__(self, index: object) -> object:  # type: ignore[override]
        self.was_read = self.was_read or index != 0
        return super().__getitem__(index)  # type: ignore[call-overload]

    def __len__(self) -> int:
        self.was_read = True
        return super().__len__()


def blame(errors: list[BaseException], arguments: Arguments) -> str:
    if any(isinstance(error, ModuleNotFoundError) for error in errors):
        return BLAME_MODULE
    error = errors[0]
    if isinstance(error, SystemExit) and error.code in (None, 0):
        return BLAME_DONE
    if isinstance(error, (SystemExit, IndexError)) and arguments.was_read:
        return BLAME_ARGUMENTS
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


def explain(error: BaseException, lookups: Lookups, arguments: Arguments) -> tuple[str, str, str]:
    """The kind of record for an exception, and its two fields."""
    errors = chain(error)
    refusal = loader_error(errors)
    if refusal:
        return RECORD_LOAD_FAILED, refusal, ""
    text = summary(error) + (f" (after {summary(errors[-1])})" if len(errors) > 1 else "")
    blamed = blame(errors, arguments)
    failure = "" if blamed else lookups.failure(errors)
    if not failure:
        return RECORD_IMPORT_RAISED, text, blamed
    kind = RECORD_LOAD_FAILED if any(words in failure for words in LOADER_ERRORS) else RECORD_IMPORT_RAISED
    return kind, f"{text} (after {failure})", ""


def load_script(module: str, function: str) -> None:
    """Does what an installer's wrapper does before it calls the function."""
    names = function.split(".") if function else []
    found = __import__(module, fromlist=names[:1])
    for name in names:
        found = getattr(found, name)
    if names and not callable(found):
        raise TypeError(f"{module}:{function} is not callable")


class Importer:
    def __init__(self) -> None:
        self.only = os.environ.get(ONLY)
        self.lookups = Lookups()
        if hasattr(sys, "addaudithook"):  # From Python 3.8 on.
            sys.addaudithook(self.lookups.hear)
        # The importer's own arguments are not for the target's code to parse.
        sys.argv = self.arguments = Arguments(["-c"])

    def record(self, check: str, kind: str, text: str = "", blamed: str = "") -> str:
        if self.only is None:
            fields = "\037".join([kind, check, text[:2000], blamed])
            os.write(RECORDS, f"\036{fields}\035".encode("utf-8", "replace"))
        return kind

    def check_imports(self, check: str, modules: list[str]) -> str:
        try:
            for module in modules:
                if module.startswith(SOURCE):
                    exec(module[len(SOURCE) :], {"__name__": "__main__"})
                else:
                    __import__(module)
        except BaseException as error:  # A package may also give up with SystemExit.
            return self.record(check, *explain(error, self.lookups, self.arguments))
        return self.record(check, RECORD_PASSED)

    def check_script(self, check: str, module: str, function: str) -> str:
        self.record(check, RECORD_BEGAN)
        try:
            load_script(module, function)
        except BaseException as error:
            return self.record(check, *explain(error, self.lookups, self.arguments))
        return self.record(check, RECORD_PASSED)

    def hand_over(self, agent: str, script: str) -> None:
        from importlib.machinery import ExtensionFileLoader, ModuleSpec

        # The import may have cleared the environment.
        os.environ["LAYOUTLINT_SCRIPT"] = script
        if self.only is not None:
            os.environ[ONLY] = self.only
        loader = ExtensionFileLoader("layoutlint_agent", agent)
        loader.create_module(ModuleSpec("layoutlint_agent", loader, origin=agent))


def main(check: str, agent: str, script: str, direct_script: str, *wanted: str) -> None:
    importer = Importer()
    scripts = [name for name in wanted if ":" in name and not name.startswith(SOURCE)]
    kind = importer.check_imports(check, [name for name in wanted if name not in scripts])
    if kind == RECORD_PASSED:
        for console_script in scripts:
            importer.check_script(*console_script.split(":", 2))
        importer.hand_over(agent, script)
    elif kind == RECORD_IMPORT_RAISED:
        importer.hand_over(agent, direct_script)
    os._exit(0)


if __name__ == "__main__":
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    main(*sys.argv[1:])
