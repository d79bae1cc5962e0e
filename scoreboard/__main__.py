"""`python -m scoreboard`. Its models and results are kept in build/scoreboard, until the code changes."""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from scoreboard import figures
from scoreboard.ablation import RULES, write_without
from scoreboard.contenders import CONTENDERS
from scoreboard.probe import probe_results
from scoreboard.sets import CACHE, SETS, built

PROBE = "probe"
SEEDS = [1, 2, 3]  # seed 0 of the simulated sets was used to develop the method
COLUMNS = {
    "cracked parts passed": ("passed", "cracked"),
    "good parts held": ("held", "good"),
    "with dim surface named in zones, passed": ("passed_if_covered", "cracked_if_covered"),
    "and held": ("held_if_covered", "good_if_covered"),
    "spoiled or wrong passed": ("bad_passed", "bad"),
    "lengths within 25%": ("close", "sized"),
    "intervals that hold": ("inside", "sized"),
}


def _kept(path: Path, work: Callable[[], figures.Results | None]) -> figures.Results | None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(work()))
    return json.loads(path.read_text())


def _counts(name: str, folder: Path, seed: int, without: str | None) -> Counter[str]:
    """Empty if the contender refuses the set."""
    if name == PROBE:
        results = _kept(CACHE / "runs" / PROBE / f"{folder.name}.json", lambda: probe_results(folder, seed))
        return figures.verdicts(folder / "test", results) if results else Counter()
    contender, counts = CONTENDERS[name], Counter[str]()
    run = CACHE / "runs" / f"{name}-{contender.version(CACHE)}" / folder.name
    model, suffix = run / "fpi.model", f"-without-{without}" if without else ""
    if not model.with_suffix(".txt").exists():
        run.mkdir(parents=True, exist_ok=True)
        contender.train(CACHE, folder, seed, model)
    if not model.exists():
        return counts
    if without:
        write_without(without, model, model := run / "loosened.model")
    for part in (each for each in (folder / "test", folder / "wrong", folder / "spoiled") if each.exists()):
        results = _kept(
            run / f"{part.name}{suffix}.json", lambda part=part: contender.inspect(CACHE, part, model)
        )
        if part.name != "test":
            counts.update(bad=len(results), bad_passed=sum(map(figures.would_pass, results.values())))
            continue
        counts.update(figures.verdicts(part, results) + figures.verdicts_if_covered(part, results))
        if (truth := part / "truth.json").exists():
            counts.update(figures.lengths(part, results, json.loads(truth.read_text())))
    return counts


def _print_set(name: str, options: argparse.Namespace) -> None:
    for seed in options.seeds:
        if not (folder := built(name, seed, CACHE)):
            print(f"{name}: skipped, since its source is not in $FLUXGLOW_DATA")
            return
        print(f"{name}, seed {seed}")
        rows = [(each, None) for each in options.contenders] + [("ours", rule) for rule in options.without]
        for contender, rule in rows:
            counts = _counts(contender, folder, seed, rule)
            cells = [
                f"{title} {figures.share(counts[a], counts[b])}"
                for title, (a, b) in COLUMNS.items()
                if counts[b]
            ]
            print(
                f"  {f'without {rule}' if rule else contender:12}",
                "; ".join(cells) or "cannot use this set",
                flush=True,
            )


def main() -> None:
    parser, contenders = argparse.ArgumentParser(prog="scoreboard", description=__doc__), [*CONTENDERS, PROBE]
    parser.add_argument("--sets", nargs="+", choices=[*SETS, "mfl"], default=[*SETS, "mfl"])
    parser.add_argument("--contenders", nargs="+", choices=contenders, default=contenders)
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--without", nargs="+", choices=RULES, default=[], help="a row for ours without each")
    options = parser.parse_args()
    print("Counts are of parts, with 90% intervals. Blades, plates, views and laid-in cracks are simulated.")
    for name in options.sets:
        if name == "mfl":
            from scoreboard import mfl

            mfl.main()
        else:
            _print_set(name, options)


if __name__ == "__main__":
    main()
