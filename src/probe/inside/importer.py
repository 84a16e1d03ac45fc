"""Performs the import under test in the target's own Python, then hands the process to the agent.

Arguments: the check's id, the agent's path, the script for after a successful import, the script that loads the
native files directly, and the modules. It imports nothing with a native part before them.
"""

import os
import sys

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


def loader_error(error: BaseException) -> str:
    """The loader's own message, also where the package has wrapped it in another error."""
    found = ""
    for _ in range(20):
        lines = [line for line in str(error).splitlines() if any(text in line for text in LOADER_ERRORS)]
        found = lines[0].strip() if lines else found
        cause = error.__cause__ or error.__context__
        if cause is None:
            break
        error = cause
    return found


def main(check: str, agent: str, script: str, direct_script: str, *modules: str) -> None:
    kind, text = RECORD_PASSED, ""
    try:
        for module in modules:
            __import__(module)
    except BaseException as error:  # A package may also give up with SystemExit.
        text = loader_error(error)
        kind = RECORD_LOAD_FAILED if text else RECORD_IMPORT_RAISED
        text = text or type(error).__name__ + ": " + str(error).strip().partition("\n")[0]
    os.write(RECORDS, ("\036" + "\037".join([kind, check, text[:2000]]) + "\035").encode("utf-8", "replace"))
    if kind != RECORD_LOAD_FAILED:
        from importlib.machinery import ExtensionFileLoader, ModuleSpec

        os.environ["LAYOUTLINT_SCRIPT"] = script if kind == RECORD_PASSED else direct_script
        loader = ExtensionFileLoader("layoutlint_agent", agent)
        loader.create_module(ModuleSpec("layoutlint_agent", loader, origin=agent))
    os._exit(0)


if __name__ == "__main__":
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    main(*sys.argv[1:])
