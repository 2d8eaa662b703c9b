"""Nonlinear time histories of shear buildings."""
