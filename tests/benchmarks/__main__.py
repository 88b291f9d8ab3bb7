"""Every benchmark, one after another: python -m tests.benchmarks CORPORA [NAME ...]

CORPORA is a directory of the public test sets that docs/performance.md lists. Each benchmark also runs alone, with
options of its own: python -m tests.benchmarks.NAME --help
"""

import argparse
import subprocess
import sys
from pathlib import Path

# Each benchmark's arguments; a leading slash stands for the CORPORA directory.
ARGUMENTS = {
    "answers": ["/articles/pages"],
    "faults": [],
    "chat_page": [],
    "gather": ["/articles/pages"],
    "extraction": ["/articles", "/multilingual", "/wcxb", "/wcxb-nonarticle"],
    "ranking": ["/qa-squad", "/qa-xquad", "/qa-webfaq"],
    "claims": ["/claims"],
    "archive": ["speed"],
    "ledger": [],
    "mcp": [],
    "browser": [],
    "models": [],
    "network": [],
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("corpora", type=Path)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(ARGUMENTS)}; default: all")
options = parser.parse_args()
if unknown := set(options.names) - set(ARGUMENTS):
    parser.error(f"there is no benchmark named {', '.join(unknown)}")
failed = []
for name in options.names or ARGUMENTS:
    print(f"\n== {name}", flush=True)
    arguments = [str(options.corpora / value[1:]) if value.startswith("/") else value for value in ARGUMENTS[name]]
    if subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}", *arguments]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
