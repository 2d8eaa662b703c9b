"""Install the last commit into a new environment, and use it there as the README says.

    python scripts/check_install.py --python python3.14 --source git --extras obspy arviz opensees

Nothing is pinned, and nothing runs inside the checkout. The environment is removed afterwards.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Simulated stand-ins for the files that the README's commands name, and the other shipped data.
INPUTS = """
import importlib, pkgutil
import pandas as pd, ffe, jaxfrag as jf

ambient.to_frame().to_csv("roof.csv", index=False)
motion = jm.near_field()[0]
header = f"PEER\\nRecord\\nUNITS OF G\\nNPTS= {motion.samples}, DT= {motion.dt} SEC"
np.savetxt("RSN6.AT2", motion.accel / 9.80665, header=header, comments="")
source = jf.LognormalFragility([0.2, 0.5], 0.6, im_name="PGA", unit="g")
jf.write_fragility(source, "published.xml")
pga = np.geomspace(0.05, 1, 40)
damage = (np.random.default_rng(0).random((40, 1)) < source.exceedance(pga)).sum(1)
pd.DataFrame({"pga_g": pga, "damage": damage}).to_csv("survey.csv", index=False)
assert ffe.synthesize([0, 0.5], [0, 0.5])[1, 1] >= 0.5
for package in (ffe, jf, jm):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__") and ".opensees." not in module.name:
            importlib.import_module(module.name)
"""
# Each must work with its extra, and without it must say what to install.
EXTRAS = {
    "opensees": """
import ffe
assert 700 < ffe.critical_temperature(ffe.Frame.example(), backend="opensees") < 780
""",
    "obspy": """
import numpy as np, jaxmlper as jm
header = np.full(158, -12345, "<i4")  # of a SAC file: the step, the version, the count and so on
header[:70] = np.full(70, -12345, "<f4").view("<i4")
header[[0, 5]] = np.array([0.01, 0], "<f4").view("<i4")
header[[76, 79, 85, 105]] = 6, 100, 1, 1
header[110:] = np.frombuffer(b"-12345  " * 24, "<i4")
open("sine.sac", "wb").write(header.tobytes() + np.sin(np.arange(100), dtype="<f4").tobytes())
assert jm.read_record("sine.sac", units="m/s2").samples == 100
""",
    "arviz": """
import jaxfrag as jf
observed = jf.Observations([0.2, 0.2, 0.8, 0.8], [0, 1, 0, 1], count=[18, 2, 2, 18])
assert jf.fit_hierarchical(jf.LognormalFragility([0.4], 0.5), observed).to_arviz().posterior
""",
}


def check(options: argparse.Namespace, folder: Path) -> None:
    programs = folder / "environment" / "bin"
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment |= {"MPLBACKEND": "agg", "XDG_CACHE_HOME": str(folder / "cache")}

    def run(*command: object, check: bool = True) -> subprocess.CompletedProcess[str]:
        words = list(map(str, command))
        print("$", shlex.join(words).partition("\n")[0], flush=True)
        done = subprocess.run(words, cwd=folder, env=environment, text=True, capture_output=True)
        if check and done.returncode:
            sys.exit(done.stdout + done.stderr)
        return done

    run(options.python, "-m", "venv", programs.parent)
    python = programs / "python"
    install = [python, "-m", "pip", "install"]
    if options.uv:
        install = [options.uv, "pip", "install", "--python", python]
    source = f"git+{ROOT.as_uri()}@{run('git', '-C', ROOT, 'rev-parse', 'HEAD').stdout.strip()}"
    if options.source == "wheel":
        run("git", "clone", ROOT, "clone")
        run(*install, "build")
        run(python, "-m", "build", "clone")  # which builds the wheel from the sdist
        source = next(folder.glob("clone/dist/*.whl")).as_uri()
    extras = f"[{','.join(options.extras)}]" if options.extras else ""
    run(*install, f"jaxquake{extras} @ {source}")
    run(python, "-m", "pip", "check")

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", readme, re.DOTALL))
    run(python, "-W", "error::UserWarning", "-c", f"# The README's code\n{code}{INPUTS}")
    for line in re.findall(r"^(?:ffe|jaxfrag|jaxmlper) .*", readme, re.MULTILINE):
        program, *arguments = shlex.split(line, comments=True)
        run(programs / program, *arguments)
    for extra, use in EXTRAS.items():
        done = run(python, "-c", f"# {extra}{use}", check=extra in options.extras)
        if extra not in options.extras:
            message = done.stderr.strip().rpartition("\n")[2]
            print(message)
            if "pip install" not in message or extra not in message:
                sys.exit(f"without {extra}, the error should say how to install it")
    print("Passed, with", run(python, "-c", "import jax; print('jax', jax.__version__)").stdout)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--source", choices=["wheel", "git"], default="wheel")
    parser.add_argument("--extras", nargs="*", choices=list(EXTRAS), default=[])
    parser.add_argument("--uv", help="the path of uv, to install with that instead of pip")
    with tempfile.TemporaryDirectory() as temporary:
        check(parser.parse_args(), Path(temporary))
