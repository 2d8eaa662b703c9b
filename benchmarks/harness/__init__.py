"""How cases are declared, measured, run and reported."""
