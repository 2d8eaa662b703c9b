"""Case study II, on simulated data: adapt a surge and wave model to houses of five floor heights.

The source's parameters are made up. The target is weaker than it, and older houses are weaker
still. Usage: python examples/fine_tune_coastal_houses.py [figure.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import jaxfrag as jf

NAMES = {"im_name": ("surge depth", "wave height"), "unit": "m"}
HOUSES = {0: 90, 1: 45, 2: 25, 3: 14, 4: 6}
AGEING = {"coefficients": {"age": 0.012}, "reference": {"age": 40}}
sources = {h: jf.TwoHazardFragility(6 + h, 3 + h / 2, 0.5, 5, **NAMES) for h in HOUSES}
truths = {h: jf.TwoHazardFragility(4 + 0.7 * h, 2 + h / 3, 0.5, 5, **AGEING) for h in HOUSES}
random = np.random.default_rng(0)


def houses(counts: dict[int, int]) -> jf.Observations:
    height = np.repeat(list(counts), list(counts.values()))
    im = random.uniform(0, [4, 2], (len(height), 2))
    covariates = {"age": random.uniform(0, 80, len(im)), "area": random.normal(150, 40, len(im))}
    chances = np.array([truths[h].exceedance(im, covariates=covariates)[:, 0] for h in HOUSES])
    failed = random.random(len(im)) < chances[height, np.arange(len(im))]
    return jf.Observations(im, failed, group=height, covariates=covariates, **NAMES)


observed, unseen = houses(HOUSES), houses(dict.fromkeys(HOUSES, 400))
tuned = jf.fine_tune(sources, observed)
pooled = jf.fit_hierarchical(sources, observed, covariates=["age"])
print(tuned, pooled, sep="\n\n")

print("\nLog-loss on unseen houses\nheight  rows   truth  direct  fine-tuned  hierarchical")
for height, part in zip(HOUSES, unseen.by_group().values(), strict=True):
    models = truths[height], sources[height], tuned, pooled
    losses = [jf.score(model, part).log_loss for model in models]
    print("{:6d}{:6d}{:8.3f}{:8.3f}{:12.3f}{:14.3f}".format(height, HOUSES[height], *losses))

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
pooled.plot(observed, group=0, ax=left)
jf.score(pooled, unseen).plot(right)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "fine_tune_coastal_houses.png")
