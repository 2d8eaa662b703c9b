"""Private plumbing of arrays, files and commands for the three packages. It imports none."""
