"""`python -m gramfit` is the `gramfit` command."""

from gramfit.cli.main import run

if __name__ == "__main__":
    run()
