"""`python -m jaxfrag` is the `jaxfrag` command."""

from jaxfrag.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
