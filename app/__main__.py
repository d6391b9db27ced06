"""`python -m app` is the `gramfit` command."""

from app.cli.main import cli

if __name__ == "__main__":
    cli(prog_name="gramfit")
