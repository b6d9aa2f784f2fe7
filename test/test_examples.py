import runpy
from pathlib import Path

from PIL import Image

EXAMPLES = Path(__file__).parents[1] / "examples"


def main_of(name):
    return runpy.run_path(str(EXAMPLES / name))["main"]


def test_quick_start(tmp_path, capsys):
    main_of("quick_start.py")(num_envs=4, steps=5, picture=tmp_path / "robots.png")
    assert "the same result: True" in capsys.readouterr().out
    with Image.open(tmp_path / "robots.png") as picture:
        assert picture.size == (4 * 320, 240)


def test_custom_task(capsys):
    main_of("custom_task.py")(num_envs=4, steps=100)
    output = capsys.readouterr().out
    assert "random policy: 0 falls" not in output
    assert "linear policy: 0 falls" in output
    assert "from 0.60 to 1.20 m" in output


def test_ppo(capsys):
    main_of("ppo.py")(steps=2 * 8 * 24, num_envs=8)
    assert 0.5 < float(capsys.readouterr().out.split("reward")[1]) < 2.1
