from pathlib import Path

import mujoco
import pytest
from PIL import Image
from small_policies import small_policy

from torchrl_modbot import BodySpec
from torchrl_modbot.cli import main
from torchrl_modbot.runs.policy_file import save_policy

NAME = "=Zoë's <crab> & $co$"


def modbot(line):
    main(line.split())


def body_file(path, angles, leg=""):
    legs = "".join(f"[[legs]]\nport_angle_deg = {angle}\n{leg}\n" for angle in angles)
    Path(path).write_text(f'name = "{NAME}"\n{legs}', encoding="utf-8")


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_policy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_policy(small_policy(), "policy.safetensors")


def test_check_reports_and_writes_the_models(capsys):
    body_file("mine.toml", (45, 135, 225, 315), "thigh = 0.16")
    Path("mine.xml").write_text("an older model")
    modbot("check mine.toml --run policy.safetensors --mjcf mine.xml --urdf mine.urdf --force")
    output = capsys.readouterr().out
    for text in (f"{NAME}: 4 legs", "1.52 kg", "thigh: 0.16 (trained on", "PASS"):
        assert text in output
    for file in ("mine.xml", "mine.urdf"):
        assert mujoco.MjSpec.from_file(file).modelname == NAME
    assert Path("mine.check.png").exists()


def test_a_failed_check_exits_with_1_and_marks_the_legs(capsys):
    body_file("mine.toml", (45, 55, 135, 225, 315))
    with pytest.raises(SystemExit, match="^1$"):
        modbot("check mine.toml --run policy.safetensors --picture legs.png")
    assert "45 and 55 degrees hit each other standing, by 22.6 mm" in capsys.readouterr().out
    with Image.open("legs.png") as picture:
        colours = picture.convert("RGB").getcolors(1 << 24)
    assert sum(count for count, (r, g, b) in colours if r > 150 and g < 50 and b < 50) > 500


def test_angles_typed_in_any_turn_are_the_same_body():
    body_file("plain.toml", (30.1, 150.7, 299.9))
    body_file("turned.toml", (-60.1, 390.1, 870.7))
    assert BodySpec.load("turned.toml").to_mjcf() == BodySpec.load("plain.toml").to_mjcf()


def test_play_records_named_and_sampled_bodies():
    modbot("play policy.safetensors --body tripod --grid 1 --video a.gif --seconds 0.04 --width 64")
    with Image.open("a.gif") as image:
        assert image.size == (64, 24)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check mm.toml", "leg 1: shin .* not millimetres: did you mean 0.12"),
        ("check hexapod --mjcf mine.xml", "mine.xml exists: .* --force"),
        ("check hexapod --mjcf mm.toml --force", "must end in .xml or .mjcf"),
        ("check hexapod --urdf nowhere/mine.urdf", "there is no folder nowhere"),
        ("play --video mine.gif", "mine.gif exists"),
        ("play --grid 1000000", "grid must be an integer from 0 to 64"),
        ("export --body hexapod --out mine.onnx", "mine.onnx exists"),
        ("design --out .", "is not empty"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(line, message):
    body_file("mm.toml", (60, 180, 300), "shin = 120")
    for name in ("mine.xml", "mine.gif", "mine.onnx"):
        Path(name).write_text("my work")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(SystemExit, match=message):
        modbot(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
