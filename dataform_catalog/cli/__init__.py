"""The command line. A command imports its work when it runs, so that `--help` answers at once."""

from dataform_catalog.cli.commands import main

__all__ = ["main"]
