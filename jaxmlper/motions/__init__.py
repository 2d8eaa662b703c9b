"""Ground motions: records, suites and spectra."""
