"""Refuses a file that a command should not write, before any time is spent on it."""

from pathlib import Path


def check_output(path: Path, suffixes: tuple[str, ...], force: bool) -> None:
    """The suffix keeps even `force` away from a body file or a policy."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{path} must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path}: there is no folder {path.parent}")
    if path.exists() and not force:
        raise FileExistsError(f"{path} exists: choose another name, or pass --force to replace it")
