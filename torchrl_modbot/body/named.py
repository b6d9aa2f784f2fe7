"""The named test bodies, which are never trained on."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from .spec import BodySpec

_FOLDER = Path(__file__).parents[1] / "assets" / "bodies"
IN_RANGE = ("hexapod", "quadruped", "pentapod", "amputee", "lopsided")
OUT_OF_RANGE = ("long_legs", "short_legs", "heavy", "tripod")

TEST_SET: Mapping[str, BodySpec] = {
    name: BodySpec.load(_FOLDER / f"{name}.toml") for name in IN_RANGE + OUT_OF_RANGE
}


def find_body(body: BodySpec | str | Path) -> BodySpec:
    """Resolve a body, a `TEST_SET` name or a file. A file with no `name` takes the file's."""
    if isinstance(body, BodySpec):
        return body
    if isinstance(body, str) and body in TEST_SET:
        return TEST_SET[body]
    if not Path(body).is_file():
        raise ValueError(f"body {str(body)!r} is neither a file nor one of {', '.join(TEST_SET)}")
    loaded = BodySpec.load(body)
    return dataclasses.replace(loaded, name=loaded.name or Path(body).stem)
