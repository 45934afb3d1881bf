"""The command line: one module a command, found through the table in `dispatch`."""

from colorwai_jax.cli.dispatch import main

__all__ = ["main"]
