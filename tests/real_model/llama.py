import os
from pathlib import Path

import httpx

from tests.executables import require_program
from tests.servers import _Daemon, is_listening

CONTEXT_TOKENS = 4096


class LlamaServer(_Daemon):
    """llama.cpp on one thread, with the model file that LENSE_TEST_GGUF names."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def build_command(self):
        model = Path(os.environ["LENSE_TEST_GGUF"]).resolve(strict=True)
        options = f"--host 127.0.0.1 --port {self.port} --ctx-size {CONTEXT_TOKENS} --threads 1 --parallel 1 --seed 1"
        return [require_program("llama-server"), "--model", str(model), "--alias", "real", *options.split()]

    def is_ready(self):
        return is_listening(self.port) and httpx.get(f"{self.url}/health").is_success
