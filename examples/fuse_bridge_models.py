"""Case study III, on simulated data: fuse three bridge models, none of which fits the target.

The sources' parameters are made up. Usage: python examples/fuse_bridge_models.py [figure.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import jaxfrag as jf

NAMES = {"im_name": "SA(1.0)", "unit": "g"}
sources = {
    "fragile": jf.LognormalFragility([0.10, 0.22, 0.45], [0.9, 0.95, 1.1], **NAMES),
    "middling": jf.LognormalFragility([0.22, 0.50, 0.80], [0.6, 0.6, 0.65], **NAMES),
    "robust": jf.LognormalFragility([0.55, 0.90, 1.60], [0.5, 0.6, 0.8], **NAMES),
}
truth = jf.LognormalFragility([0.38, 0.70, 1.20], 0.6, **NAMES)
random = np.random.default_rng(0)


def bridges(count: int) -> jf.Observations:
    sa = random.lognormal(np.log(0.3), 0.7, count)
    state = (random.random((count, 1)) < truth.exceedance(sa)).sum(1)
    return jf.Observations(sa, state, n_states=4, **NAMES)


observed, unseen = bridges(60), bridges(5000)
model = jf.fuse(sources, observed, posterior=True)
print(model, "\n\nLog-loss on 5,000 unseen bridges")
candidates = {"the truth": truth, "posterior": model, "point estimate": model.point} | sources
for name, each in candidates.items():
    print(f"{name:16s}{jf.score(each, unseen).log_loss:.3f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
model.plot_weights(left)
model.plot(observed, ax=right)
sa = np.linspace(*right.get_xlim())
right.plot(sa, truth.exceedance(sa), "k--", linewidth=1)[0].set_label("Truth")
right.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "fuse_bridge_models.png")
