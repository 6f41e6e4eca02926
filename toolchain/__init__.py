"""What the Makefile runs: installing Pulumi, and driving it. Not part of the installed package."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
VENV = CHECKOUT / ".venv"
