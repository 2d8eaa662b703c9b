"""Private plumbing of files and commands, for all three packages. It imports none of them."""
