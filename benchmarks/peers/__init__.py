"""The same problems in other tools."""
