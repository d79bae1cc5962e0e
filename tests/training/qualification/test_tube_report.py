"""What the qualification report shows of tubes, whose flaws are all found, and whose scans are long."""

import re
from dataclasses import replace

import numpy as np

from fluxglow_training.qualification.assessment import Options, assess
from fluxglow_training.qualification.hit_miss import fit_hit_miss
from fluxglow_training.qualification.plan import Plan, criteria
from fluxglow_training.reports.crops import crop
from fluxglow_training.reports.qualification import qualification_report


def test_a_run_of_hits_gives_the_only_a90_95(mfl_pipeline, mfl_unseen):
    of = assess(mfl_pipeline, [mfl_unseen], Options())
    pod = fit_hit_miss(np.arange(1, 41) / 10, np.ones(40))
    of = replace(of, hit_miss=pod, a_hat=replace(of.a_hat, a90_95=0.123, curve=[(0.9, 0.1, 0.123)]))
    plan = Plan(min_flaws=1, min_sound_parts=1, max_wrong_passes=0, max_held_up_percent=50, max_a90_95_mm=3)
    named = {"model": "m", "part": "p", "approver": "a", "command": "", "caveats": []}
    page = qualification_report(of, plan, list(criteria(plan, of)), **named).html().decode()
    assert set(re.findall(r"a90/95 = ([\d.]+)", page)) == {"2.9"}
    assert "cannot support" not in page


def test_a_false_call_along_a_whole_tube_can_be_seen():
    scan = np.random.default_rng(0).integers(30_000, 35_000, (32, 6000), np.uint16)
    shown = crop(scan, (1000, 0, 2600, 32), field=True)
    assert shown.shape == (120, 240, 3)
    assert (shown[0] == (255, 0, 255)).all(axis=1).sum() > 150  # its box is marked
