"""Ground-motion files."""

from jaxmlper.motions.formats.read import read_record

__all__ = ["read_record"]
