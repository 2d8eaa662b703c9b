"""From a damage survey to a checked model for OpenQuake. Change the names below to suit yours.

Usage: python examples/own_survey.py [figure.png [survey.csv]]
Without a survey, it simulates one of 120 buildings in eight towns.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import jaxfrag as jf

figure = Path(sys.argv[1] if len(sys.argv) > 1 else "own_survey.png")
# Made up. Published ones come from a file: jf.read_fragility("fragility.csv").
sources = {
    "weak": jf.LognormalFragility([0.08, 0.16, 0.35], 0.7, im_name="PGA", unit="g"),
    "strong": jf.LognormalFragility([0.25, 0.50, 1.10], 0.7, im_name="PGA", unit="g"),
}
if len(sys.argv) > 2:
    survey = Path(sys.argv[2])
else:
    random, survey = np.random.default_rng(0), figure.with_name("simulated_survey.csv")
    town = np.repeat(np.arange(8), 15)
    pga = np.geomspace(0.05, 0.6, 8)[town] * random.lognormal(0, 0.1, len(town))
    felt = pga * random.lognormal(0, 0.3, 8)[town]
    chances = jf.LognormalFragility([0.2, 0.42, 0.8], 0.7).exceedance(felt)
    state = (random.random((len(town), 1)) < chances).sum(1)
    pd.DataFrame({"town": town, "pga_g": pga, "damage": state}).to_csv(survey, index=False)

observed = jf.read_observations(survey, im="pga_g", state="damage", group="town")
model = jf.transfer(observed, sources)
print(observed, model, jf.compare(observed, sources, methods=["transfer"]), sep="\n\n")
model.plot(observed).savefig(figure)
jf.write_fragility({"masonry": model}, figure.with_suffix(".xml"))
jf.write_fragility({"masonry": model}, figure.with_suffix(".json"))
