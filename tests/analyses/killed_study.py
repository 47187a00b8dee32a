"""Runs a study again and again, ending each try at a seeded file write. Used by test_nothing_lost.py.

Forking spares each try the seconds of importing torch.
"""

import errno
import itertools
import os
import random
import signal
import sys
from pathlib import Path

import nnsight.modeling.transformers  # noqa: F401
import transformers.models.llama.modeling_llama
import transformers.pipelines  # noqa: F401

from analyses import run_study

study, folder, tries = sys.argv[1], sys.argv[2], int(sys.argv[3])
rng, replace = random.Random(0), Path.replace
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it


def end_at(write, how):
    writes = itertools.count(1)

    def interrupted(scratch, path):
        if next(writes) == write:
            scratch.write_bytes(scratch.read_bytes()[:100])
            if how == "full disk":
                raise OSError(errno.ENOSPC, "No space left on device")
            signal.raise_signal(how)
        return replace(scratch, path)

    Path.replace = interrupted


for number in range(tries):
    # The last tries reach past the model calls, into the results and the report.
    write = rng.randint(2, 3) if number < tries - 6 else tries - number
    how = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT, "full disk"])
    if not (child := os.fork()):
        end_at(write, how)
        try:
            run_study(study, folder)
        except (KeyboardInterrupt, OSError):
            os._exit(1)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
