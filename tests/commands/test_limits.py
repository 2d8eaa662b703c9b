"""Input past a limit of docs/limits.md is refused before it is read or allocated."""

import sys

import pytest

from tests.processes import run_python

SCRIPT = """
import contextlib, io, os, resource, zipfile
import numpy as np
import ffe, jaxfrag as jf, jaxmlper as jm
from ffe.cli import main as ffe_command
from jaxmlper.cli import main as jaxmlper_command
from jaxmlper.files import read_description
from jaxmlper.mlper import Design
from pathlib import Path

def huge(name):
    with open(name, "wb") as file:
        file.truncate(8 << 30)
    return Path(name)

def endless(name):
    os.symlink("/dev/zero", name)
    return name

def expanding(name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("version.npy", b"")
        archive.infolist()[0].file_size = 8 << 30
    return name

def command(main, line):
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        assert main(line.split()) == 1
    raise ValueError(errors.getvalue())

motion, many = jm.GroundMotion(np.ones(6000), 0.01), lambda count: np.linspace(0.1, 1, count)
uniform, frame = jm.ShearBuilding.uniform, ffe.Frame.example()
survey = jf.Observations(many(100_000), np.arange(100_000) % 2)
held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + (2 << 30),) * 2)
for case in {cases}:
    try:
        print("accepted", eval(case))
    except Exception as error:
        print(repr(error))
"""
CASES = {
    "jm.read_record('/dev/zero')": "limit of 50 MB",
    "jm.read_records(endless('records.zip'))": "not a regular file",
    "jf.read_observations('/dev/zero', im='a', state='b')": "limit of 1,048,576 characters",
    "jf.read_observations(huge('survey.csv'), im='a', state='b')": "limit is 256 MiB",
    "jf.read_observations(expanding('a.xlsx'), im='a', state='b')": "limit of 512 MiB",
    "jf.read_fragility(huge('models.json'))": "limit is 512 MiB",
    "jf.read_fragility(endless('models.xml'))": "limit of 512 MiB",
    "ffe.read_settings(huge('frame.toml'))": "limit is 4 MiB",
    "ffe.load_study(expanding('study.npz'))": "limit of 2,048 MiB",
    "read_description(huge('run.json'), 'run', 1)": "limit is 1,024 MiB",
    "uniform(10**9, 2.0)": "from 1 to 200",
    "uniform(200, many(10**7))": "limit is 16 GiB",
    "motion.scaled(many(10**6))": "limit is 16 GiB",
    "motion.resampled(1e-9)": "10,000,000 samples",
    "jm.simulate(uniform(3, many(10**4)), [motion] * 44, output='full')": "limit is 16 GiB",
    "jm.response_spectrum([jm.GroundMotion(np.ones(10**7), 1)] + [motion] * 999, 1)": "padding",
    "jm.response_spectrum(motion, many(10**5), many(10**5)[:, None] / 9)": "limit is 16 GiB",
    "jm.cyclic(jm.Elastic(), many(10**5), steps=10**5)": "limit is 10,000,000",
    "Design(uniform(3, many(10**6)), [motion] * 44)": "limit is 20,000,000",
    "jf.bootstrap(survey, 10**9)": "100,000",
    "jf.compare(survey, folds=10**5)": "limit of 200,000,000",
    "jf.learning_curve(survey, sizes=[10], repeats=10**9)": "10,000 repeats",
    "ffe.run_monte_carlo(frame, many(1000), [0], 10**5)": "limit is 10,000,000",
    "ffe.synthesize(many(10**5), many(10**5))": "25,000,000 cells",
    "command(ffe_command, 'run /dev/zero')": "limit of 4 MiB",
    "command(ffe_command, 'run example --samples 1000000000')": "100,000",
    "command(jaxmlper_command, 'simulate --suite far-field --mass 1 --stiffness 1 "
    "--storeys 2000000000')": "from 1 to 200",
}


@pytest.mark.skipif(sys.platform != "linux", reason="it caps memory as Linux does")
def test_refusals_under_a_memory_cap(tmp_path):
    printed = run_python("-c", SCRIPT.format(cases=list(CASES)), cwd=tmp_path, JAX_PLATFORMS="cpu")
    for (case, wording), answer in zip(CASES.items(), printed.splitlines(), strict=True):
        assert answer.startswith("ValueError") and wording in answer, case
