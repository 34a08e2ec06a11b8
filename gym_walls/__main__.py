"""``python -m gym_walls`` is the ``gym-walls`` command."""

from .cli.commands import app

if __name__ == "__main__":
    app(prog_name="gym-walls")
