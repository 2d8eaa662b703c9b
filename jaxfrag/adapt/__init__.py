"""The ways to adapt sources to a target."""
