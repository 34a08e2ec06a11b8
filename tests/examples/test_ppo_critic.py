import re
import runpy
from pathlib import Path

import torch
from PIL import Image

EXAMPLE = Path(__file__).parents[2] / "examples" / "ppo_critic.py"


def test_the_short_version_beats_the_random_policy_and_draws(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [EXAMPLE.name, "--quick", "--out", str(tmp_path / "ppo.png")])
    threads = torch.get_num_threads()
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    torch.set_num_threads(threads)
    ppo, random = re.findall(r"return (\d+), random (\d+)", capsys.readouterr().out)[-1]
    assert int(ppo) >= 2 * int(random) > 0
    with Image.open(tmp_path / "ppo.png") as picture:
        assert len(picture.getcolors(10**6)) > 500
