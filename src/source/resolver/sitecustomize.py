"""Loaded into pip: it judges markers for the wheel's machine, and builds nothing."""

import json
import os
import sys

HERE = os.path.dirname(__file__)

# Even with --only-binary, pip builds a source archive that a fetched wheel requires by URL.
if os.path.basename(getattr(sys, "argv", [""])[0]) == "_in_process.py":
    open(os.path.join(HERE, "refused"), "w").close()
    os._exit(1)


def use_markers() -> None:
    """pip's --python-version and --platform choose wheels only; markers would be judged for this machine."""
    from pip._vendor.packaging import markers

    with open(os.path.join(HERE, "markers.json"), encoding="utf-8") as file:
        wanted = json.load(file)
    setattr(markers, "default_environment", lambda: dict(wanted))  # noqa: B010


use_markers()
