"""Runs the `main` of a shared object inside Python, which knows nothing of offloading."""

import ctypes
import os
import signal
import sys


def run(arguments: "list[str]") -> int:
    # Python changes these two, and the program must die of them as it would on its own.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        program = ctypes.CDLL("./main.so")
        # NVHPC's Fortran keeps `main` in its start-up code, and names the program itself MAIN_.
        if not hasattr(program, "main") and hasattr(program, "MAIN_"):
            program.MAIN_()
            return 0
        entry = program.main
    except (OSError, AttributeError) as error:
        print("error while loading shared libraries:", error, file=sys.stderr)
        return 127
    argv = (ctypes.c_char_p * (len(arguments) + 1))(*map(os.fsencode, arguments))
    return int(entry(len(arguments), argv))


sys.exit(run(sys.argv))
