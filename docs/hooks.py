"""MkDocs hooks: the baselines under their installed name, and the command's options."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer

from gym_walls.cli.commands import app

ROOT = Path(__file__).parents[1]
OPTIONS_MARK = "<!-- The options of each command are generated here. -->"

_packages = TemporaryDirectory()


def on_startup(**_: Any) -> None:
    """The reference is read from source, which finds a package only in a folder of its name."""
    Path(_packages.name, "gym_walls_baselines").symlink_to(ROOT / "baselines")


def on_config(config: Any) -> None:
    python = config.plugins["mkdocstrings"].config.handlers["python"]
    python["paths"] = [str(ROOT), _packages.name]


def on_page_markdown(markdown: str, **_: Any) -> str:
    if OPTIONS_MARK not in markdown:
        return markdown
    group: Any = typer.main.get_command(app)
    sections = [_section(name, command) for name, command in group.commands.items()]
    return markdown.replace(OPTIONS_MARK, "\n\n".join(sections))


def _section(name: str, command: Any) -> str:
    context = typer.Context(command)
    usage = " ".join(command.collect_usage_pieces(context))
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    rows = "\n".join(f"| `{option}` | {meaning} |" for option, meaning in records)
    return (
        f"## {name}\n\n```text\ngym-walls {name} {usage}\n```\n\n{command.help}\n\n"
        f"| Option | Meaning |\n|---|---|\n{rows}"
    )
