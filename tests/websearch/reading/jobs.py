"""Parser jobs that hang, crash or exhaust memory."""

import os
import re
import time
from pathlib import Path


def hang_process():
    re.match("(a+)+$", "a" * 60 + "b")


def crash_process():
    os._exit(1)


def exhaust_memory():
    return len(bytearray(4 * 2**30))


def wait_for_file(started_path, release_path):
    Path(started_path).touch()
    while not Path(release_path).exists():
        time.sleep(0.02)
    return "released"
