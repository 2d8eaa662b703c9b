"""Surveys and fragility models, to and from files."""
