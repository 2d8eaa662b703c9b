"""The scripts behind the headline ratios. Most hold both tools to one core."""

from benchmarks.harness.case import script

throughput = script("throughput")
ffe_speed = script("ffe_speed")
spectra = script("spectra")
fragility_speed = script("fragility_speed")
analysis_collapse = script("analysis_collapse")
