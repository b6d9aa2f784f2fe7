"""A checked body as a picture."""

from contextlib import closing
from pathlib import Path

from matplotlib.figure import Figure

from ...envs.modbot.pool import compile_body
from ...physics.rendering import Renderer
from .report import BodyCheck

_SIZE = 560, 480  # pixels of each view
_RED = (0.9, 0.08, 0.08, 1.0)


def draw_check(check: BodyCheck, path: str | Path) -> None:
    """The body at rest, and from above where its legs come nearest. Legs that hit are red."""
    model, marked = compile_body(check.body), compile_body(check.body)
    near = min(check.standing_clearance, check.walking_clearance, key=lambda near: near.gap)
    for slot in near.slots if near.gap < 0 else ():
        for link in ("hip", "thigh", "shin"):
            marked.geom_rgba[marked.geom_bodyid == marked.body(f"{link}{slot}").id] = _RED
    nearest = model.key_qpos.copy()
    nearest[0, 7:] = near.joints
    put_down = "Unable to stand" if check.standing.problem else "At rest"
    above = "From above, legs at their nearest" if near.slots else "From above"
    with closing(Renderer(model)) as renderer:
        views = {
            put_down: renderer.render([model], check.standing.qpos[None], *_SIZE),
            f"{above} (forward →)": renderer.render([marked], nearest, *_SIZE, "follow_top"),
        }
    figure = Figure(figsize=(10, 4.9), layout="constrained")
    figure.suptitle("PASS" if check.passed else "FAIL", weight="bold")
    for axes, (title, frames) in zip(figure.subplots(1, 2), views.items(), strict=True):
        axes.imshow(frames[0])
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(path, dpi=110)
