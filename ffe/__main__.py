"""`python -m ffe` is the `ffe` command."""

from ffe.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
