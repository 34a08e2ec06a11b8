import re
import runpy
from pathlib import Path

import torch
from PIL import Image

EXAMPLE = Path(__file__).parents[2] / "examples" / "ddpg_td3_critics.py"


def test_the_short_version_learns_scores_and_draws(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [EXAMPLE.name, "--quick", "--out", str(tmp_path / "bias.png")])
    monkeypatch.setattr("gym_walls.oracle.detail.MIN_CELLS", 50)
    threads = torch.get_num_threads()
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    torch.set_num_threads(threads)
    lines = re.findall(r"(\w+) after .* bias (\S+), regret (\S+),", capsys.readouterr().out)
    assert [name for name, *_ in lines] == ["DDPG", "TD3"]
    assert all(abs(float(bias)) < 0.3 and -0.01 < float(regret) < 0.3 for _, bias, regret in lines)
    with Image.open(tmp_path / "bias.png") as picture:
        assert len(picture.getcolors(10**6)) > 500
