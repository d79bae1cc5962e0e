"""`python -m benchmarks [NAME...]` prints each row beside its peer, as a Markdown table."""

import importlib
import pkgutil
import sys

import benchmarks

modules = [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name not in ("__main__", "measure")]
if unknown := set(sys.argv[1:]) - set(modules):
    sys.exit(f"no benchmark named {', '.join(unknown)}; choose from {', '.join(modules)}")

print("| Work | Ours | Peer | Peer / ours | Aim |\n| --- | --- | --- | --- | --- |")
for name in sys.argv[1:] or modules:
    for row in importlib.import_module(f"benchmarks.{name}").rows():
        ours, peer = f"{row.ours:.4g} {row.unit}", f"{row.peer_name}: {row.peer:.4g} {row.unit}"
        ratio = f"{row.peer / row.ours:.3g}" if row.ours else ""
        print(f"| {row.work} | {ours} | {peer} | {ratio} | {row.aim} |", flush=True)
