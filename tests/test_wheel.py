"""The wheel, built from the source distribution and run from another directory."""

import subprocess
import sys
import sysconfig
import zipfile

import httpx
import pytest

from tests.fixtures.chat import Chat
from tests.fixtures.installation import ROOT, InstallationUnderTest
from tests.scale.environment import ANSWER, ServiceEnvironment

pytestmark = pytest.mark.timeout(240)


def test_the_wheel_serves_answers_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
        packages = {name.partition("/")[0] for name in wheel.namelist() if "dist-info" not in name}
    assert packages == {"lense", "activity", "websearch", "assistant"}
    # -S leaves out the .pth file that would put the checkout on the path.
    path = f"{tmp_path / 'installed'}:{sysconfig.get_path('purelib')}"
    with (
        InstallationUnderTest(tmp_path, [sys.executable, "-S", "-m", "lense"], PYTHONPATH=path) as installation,
        ServiceEnvironment(installation) as environment,
    ):
        server = installation.start_server()
        environment.configure(api := environment.api(server))
        assert "Sign in" in httpx.get(server.url, follow_redirects=True).text
        assert httpx.get(f"{server.url}/static/css/base.css").is_success
        assert Chat(api).ask_question("When did the bridge open?", web="always")["text"] == ANSWER
        assert Chat(api).ask_question("How do I use SearXNG?", web="never")["sources"][0]["kind"] == "help"
