"""The `modbot` command. Each subcommand is a module with a `main(arguments)`.

They import torch and MuJoCo only after parsing, so that help and usage errors are quick.
"""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence

COMMANDS = {
    "train": "train a policy, and score it on bodies that it has never seen",
    "eval": "score a policy",
    "check": "see whether a body can stand and walk",
    "play": "watch bodies walk, in a window or as a video",
    "design": "search for the best body within your limits",
    "export": "write a body's controller as one ONNX file",
    "scaling": "measure skill on unseen bodies against the number trained on",
    "bench": "measure this machine's speed against C MuJoCo",
}
# Caused by the user's input or surroundings, so a traceback would not help.
_USER_ERRORS = (ValueError, OSError, ModuleNotFoundError, FloatingPointError)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser("modbot", description="One policy for many legged robots.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args(arguments[:1]).command
    if isinstance(sys.stdout, io.TextIOWrapper):  # a body's name may not fit its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        importlib.import_module(f"{__name__}.{command}").main(list(arguments[1:]))
    except _USER_ERRORS as error:
        sys.exit(f"modbot {command}: {error}")
    except KeyboardInterrupt as interrupt:
        print(f"modbot {command}: {str(interrupt) or 'interrupted'}", file=sys.stderr)
        sys.exit(130)
