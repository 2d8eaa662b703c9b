"""Speed, memory and accuracy. `python -m benchmarks --help` describes the command."""
