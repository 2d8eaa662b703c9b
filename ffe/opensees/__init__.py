"""The reference backend: the sequence in OpenSeesPy."""
