import os
import shutil

import _host
from _host import Any


def run(args: Any, *rest: Any, shell: bool = False, **kwargs: Any) -> Any:
    """What a program gives is not known, but one that is not there cannot be started."""
    program = _host.unless_guessed(args if _host.likely(isinstance(args, str)) else args[0])
    is_plain = not shell and not rest and "env" not in kwargs and "cwd" not in kwargs and "executable" not in kwargs
    if _host.likely(is_plain and isinstance(program, str) and shutil.which(program) is None):
        if _host.likely("/" in program and _host.kind(program) is not None):
            raise os._error(PermissionError, 13, "Permission denied", program)
        raise os._error(FileNotFoundError, 2, "No such file or directory", program)
    os._pass_on(kwargs.get("env"))
    return _host.start()


call = check_call = check_output = run
