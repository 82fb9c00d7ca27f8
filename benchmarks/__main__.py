"""Run the suites once for each library, and print one report."""

import argparse
import datetime
import json
import os
import subprocess
import sys
import tempfile
from importlib import metadata, util
from pathlib import Path

from . import report

HERE = Path(__file__).parent
# Each library's module, and its distribution.
LIBRARIES = {
    "fastml": ("fastml", "fastml"),
    "scikit-learn": ("sklearn", "scikit-learn"),
    "intelex": ("sklearnex", "scikit-learn-intelex"),
    "faiss": ("faiss", "faiss-cpu"),
    "pykdtree": ("pykdtree", "pykdtree"),
    "scipy": ("scipy", "scipy"),
    "mlpack": ("mlpack", "mlpack"),
    "glum": ("glum", "glum"),
    "skglm": ("skglm", "skglm"),
    "pyfim": ("fim", "pyfim"),
    "snapml": ("snapml", "snapml"),
    "c50py": ("c50py", "c50py"),
    "lightgbm": ("lightgbm", "lightgbm"),
    "xgboost": ("xgboost", "xgboost-cpu"),
    "onnxruntime": ("onnxruntime", "onnxruntime"),
    "dask-ml": ("dask_ml", "dask-ml"),
    "scikit-fuzzy": ("skfuzzy", "scikit-fuzzy"),
    "stepmix": ("stepmix", "stepmix"),
    "pytorch": ("torch", "torch"),
    "quantecon": ("quantecon", "quantecon"),
    "mdpsolver": ("mdpsolver", "mdpsolver"),
    "statsmodels": ("statsmodels", "statsmodels"),
    "python loop": ("gymnasium", "gymnasium"),
}


def _run(library, suites, name):
    # These two hold NumPy's BLAS to old instructions, which would slow the peers.
    slowing = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {key: value for key, value in os.environ.items() if key not in slowing}
    print(f"Timing {library}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "run.json"
        command = [sys.executable, "-m", "pytest", *suites, "-q", "-k", name, "-W", "ignore"]
        command += [f"--library={library}", f"--benchmark-json={output}", "--benchmark-quiet"]
        subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
        # Nothing is written for a library that enters no race.
        return json.loads((output.exists() and output.read_text()) or '{"benchmarks": []}')


def _quickest(entries):
    """Keep the quickest of the entries that rounds have repeated."""
    best = {}
    for entry in entries:
        key = tuple(map(entry.get, ("table", "case", "library", "setting")))
        best[key] = min(best.get(key, entry), entry, key=lambda own: own["seconds"])
    return list(best.values())


def _measure(libraries, suites, name, n_rounds):
    runs = [_run(library, suites, name) for library in libraries * n_rounds]
    libraries = [own for own, run in zip(libraries, runs, strict=False) if run["benchmarks"]]
    cpu = runs[0]["machine_info"]["cpu"]
    vectors = next((f for f in ("avx512f", "avx2", "asimd") if f in cpu.get("flags", [])), "")
    packages = [*(LIBRARIES[library][1] for library in libraries), "numba", "numpy"]
    return {
        "date": datetime.date.today().isoformat(),
        "hardware": f"{cpu['count']} cores of {cpu['brand_raw']} ({vectors})",
        "versions": ", ".join(f"{p} {metadata.version(p)}" for p in packages),
        "entries": _quickest(
            {"seconds": entry["stats"]["min"], **info}
            for run in runs
            for entry in run["benchmarks"]
            for info in entry["extra_info"].get("entries", [entry["extra_info"]])
        ),
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help="such as tree or cluster; all by default")
    parser.add_argument("--name", default="", help="a pytest -k expression, such as knn")
    parser.add_argument("--rounds", type=int, default=1, help="keep the best of so many runs")
    parser.add_argument("--alone", action="store_true", help="time fastml without its peers")
    parser.add_argument("--peers", type=Path, help="take the peers' times from a saved run")
    parser.add_argument("--save", type=Path, help="write the run to this JSON file")
    parser.add_argument("--compare", type=Path, help="show changes from a saved run")
    parser.add_argument("--docs", action="store_true", help="rewrite their tables in the manual")
    options = parser.parse_args()
    if options.docs and (options.name or options.alone):
        parser.error("--docs needs whole suites, with their peers")
    saved = options.compare and json.loads(options.compare.read_text())
    peers = options.peers and json.loads(options.peers.read_text())
    installed = [name for name, (module, _) in LIBRARIES.items() if util.find_spec(module)]
    suites = [HERE / f"test_{suite}.py" for suite in options.suites] or [HERE]
    timed = installed[:1] if options.alone or peers else installed
    run = _measure(timed, suites, options.name, options.rounds)
    if peers:
        cases = {(entry["table"], entry["case"]) for entry in run["entries"]}
        theirs = (e for e in peers["entries"] if e.get("library", "fastml") != "fastml")
        run["entries"] += [e for e in theirs if (e["table"], e["case"]) in cases]
        run["versions"] = peers["versions"]
        run["date"] += f", with the peers' times from a separate run on {peers['date']}"
    if options.save:
        options.save.write_text(json.dumps(run, indent=1))
    print(report.joined(report.sections(run["entries"])))
    if saved:
        print("\n" + report.comparison(run["entries"], saved["entries"]))
    if options.docs:
        page = HERE.parent / "docs/benchmarks.md"
        page.write_text(report.page((HERE / "page.md").read_text(), page.read_text(), run))


main()
