import os
import shutil
from pathlib import Path

import pytest

EXTRA_DIRECTORIES = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), Path("/usr/sbin")]


def require_program(name):
    """Return the path of executable `name`. If it is missing, skip the test, or fail if LENSE_TEST_STRICT is set."""
    path = shutil.which(name, path=os.pathsep.join([*map(str, EXTRA_DIRECTORIES), os.environ["PATH"]]))
    if path is None:
        (pytest.fail if os.environ.get("LENSE_TEST_STRICT") else pytest.skip)(f"{name} is not installed")
    return path
