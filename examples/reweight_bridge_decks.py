"""Case study I, on simulated data: 237 source spans inform a target of 27.

Half of the source's spans are of a heavier design, which fails in another way. The target's
spans are light. Usage: python examples/reweight_bridge_decks.py [figure.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import jaxfrag as jf

FEATURES = ["im / slab", "clearance"]
NAMES = {"im_name": "wave height", "unit": "m"}
truth = jf.LogisticFragility(FEATURES, [0.35, -0.9], -3.2, **NAMES)
heavy = jf.LogisticFragility(FEATURES, [0.30, 0.3], -3.0, **NAMES)
random = np.random.default_rng(0)


def spans(count: int, heavy_share: float, typical_wave: float) -> jf.Observations:
    is_heavy = random.random(count) < heavy_share
    wave = typical_wave * random.lognormal(0, 0.4, count)
    covariates = {
        "slab": random.normal(np.where(is_heavy, 0.26, 0.19), 0.015),
        "weight": random.normal(np.where(is_heavy, 4.0, 2.0), 0.4),
        "clearance": random.uniform(0, 4, count),
    }
    chances = [model.exceedance(wave, covariates=covariates)[:, 0] for model in (heavy, truth)]
    failed = random.random(count) < np.where(is_heavy, *chances)
    return jf.Observations(wave, failed, covariates=covariates, **NAMES)


source, observed, unseen = spans(237, 0.5, 2.8), spans(27, 0, 1.9), spans(5000, 0, 1.9)
options = {"features": FEATURES, "similarity_space": ["slab", "weight"]}
model = jf.reweight_source(source, observed, **options)
print(model, model.mmd, sep="\n\n")

print("\nLog-loss on 5,000 unseen spans")
for name, each in {
    "the truth": truth,
    "reweighted": model,
    "  without the label filter": jf.reweight_source(
        source, observed, label_filter=False, **options
    ),
    "  uncalibrated, as in the paper": model.uncalibrated,
    "direct transfer": jf.fit(source, features=FEATURES),
    "target only": jf.fit(observed, features=FEATURES),
}.items():
    print(f"{name:32s}{jf.score(each, unseen).log_loss:.3f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
model.plot_funnel(left)
model.plot(observed, ax=right)
wave = np.linspace(*right.get_xlim())
right.plot(wave, truth.exceedance(wave, covariates=observed.mean_covariates), "k--", label="Truth")
right.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "reweight_bridge_decks.png")
