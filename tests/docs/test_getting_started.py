import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from deploy.local import free_port
from deploy.local.services import TAGSTREAM

ROOT = Path(__file__).parents[2]


def test_the_commands_of_the_page_lead_to_suggestions(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/getting-started.md").read_text(), re.DOTALL)
    script = "".join(blocks).replace("PORT=8000", f"PORT={free_port()}") + "kill $!; wait $!"
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    variables = os.environ | {"PATH": f"{TAGSTREAM.parent}:{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
    with (tmp_path / "output").open("w") as output:
        shell = subprocess.Popen(["sh", "-ec", script], cwd=tmp_path, env=variables, stdout=output, process_group=0)
    try:
        assert shell.wait(240) == 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    printed = (tmp_path / "output").read_text()
    bread, kimchi, steak = re.findall(r'"suggestions":(\[.*?\])', printed)
    assert '"sourdough"' in bread
    assert '"fermentation"' in kimchi
    assert '"steak"' in steak
    assert "alias    starter -> sourdough" in printed
