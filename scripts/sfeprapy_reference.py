"""Write the fires that the tests compare with, as sfeprapy computes them.

    pip install numpy pandas scipy && pip install --no-deps sfeprapy==0.8.1
    python scripts/sfeprapy_reference.py > tests/validation/ffe_sfeprapy.json

It shares no code with `ffe`. The compartment and the column are those of the example frame.
"""

import json

import numpy as np
from sfeprapy.func.fire_parametric_ec import fire
from sfeprapy.func.heat_transfer_protected_steel_ec import protected_steel_eurocode
from sfeprapy.func.heat_transfer_unprotected_steel_ec import unprotected_steel_eurocode

KELVIN = 273.15
FLOOR = 13.14 * 4.9
ENCLOSURE = 2 * FLOOR + 2 * (13.14 + 4.9) * 3.05
AREA, CONTOUR, BOX = 4.88954e-3, 1.106424, 0.826516
MINUTES = [2, 10, 19, 30, 60, 120]
# Fire load, opening factor and lining: every branch of heating and of cooling.
FIRES = [
    (200, 0.06, 1160), (240, 0.12, 600), (400, 0.06, 1160), (600, 0.0623, 1160),
    (300, 0.02, 2000), (1200, 0.04, 1160), (1500, 0.1, 700), (3000, 0.03, 1500),
]  # fmt: skip


def specific_heat(shifted: float) -> float:
    """sfeprapy adds 273.15 to a temperature that is already in K before it calls this."""
    t = shifted - 2 * KELVIN
    if t < 600:
        return 425 + 0.773 * t - 1.69e-3 * t**2 + 2.22e-6 * t**3
    return 666 + 13002 / (738 - t) if t < 735 else 545 + 17820 / (t - 731) if t < 900 else 650


def reference(load: float, opening: float, lining: float) -> dict[str, object]:
    time = np.arange(0, 12 * 3600, 0.5)
    gas = fire(time, ENCLOSURE, FLOOR, opening * ENCLOSURE, 1, load * 1e6, lining**2, 1, 1, 1200)
    # It applies the factor 0.9 of equation 4.26a, which is for nominal fires only.
    bare, *_ = unprotected_steel_eurocode(
        time, gas, CONTOUR, AREA, BOX / 0.9, 7850, specific_heat, 35, 0.7
    )
    protected = protected_steel_eurocode(time, gas, 7850, AREA, 0.12, 300, 1200, 0.012, CONTOUR)
    curves = {
        "gas": gas,
        "bare": np.maximum.accumulate(bare),
        "protected": np.maximum.accumulate(protected),
    }
    at = [*(120 * minute for minute in MINUTES), -1]
    return {"fire": [load, opening, lining]} | {
        k: (v[at] - KELVIN).round(2).tolist() for k, v in curves.items()
    }


if __name__ == "__main__":
    rows = ",\n".join(json.dumps(reference(*each)) for each in FIRES)
    print(f'{{"version": 1, "minutes": {[*MINUTES, 720]}, "fires": [\n{rows}\n]}}')
