"""Markdown tables from the entries of a run."""

import statistics
from collections import defaultdict

US, BASE = "fastml", "scikit-learn"
# A peer whose loss is this much above ours has solved an easier problem.
_EQUAL_QUALITY = 0.01
# Differences that the luck of a sample can make.
_ALLOWANCES = {"missed": 0.001, "held-out error": 0.005}
_REGRESSION = 1.15
_WORST_SHOWN = 25


def _group(entries, key):
    groups = defaultdict(list)
    for entry in entries:
        groups[entry[key]].append(entry)
    return groups


def _markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def _duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def _memory(entry):
    return "" if entry["peak"] is None else f", {entry['peak']:.0f} MiB"


def _is_as_good(entry, other):
    allowance = _ALLOWANCES.get(entry["quality"], 0)
    return entry["loss"] <= other["loss"] + abs(other["loss"]) * _EQUAL_QUALITY + allowance


def _race_row(case, entries, libraries):
    ours = next(entry for entry in entries if entry["library"] == US)
    entries = sorted(entries, key=lambda e: (not _is_as_good(e, ours), e["seconds"]))
    by_library = _group(entries, "library")

    def describe(entry):
        digits = 8 if entry["quality"] in ("objective", "itemsets", "rules") else 4
        mark = "" if _is_as_good(entry, ours) else " (worse)"
        return f"{_duration(entry['seconds'])}{_memory(entry)}, {entry['loss']:.{digits}g}{mark}"

    def cell(own):
        """Show a library's best entry, and its fastest if that is a worse one."""
        fastest = sorted(own, key=lambda entry: entry["seconds"])[:1]
        return "; ".join(dict.fromkeys(map(describe, own[:1] + fastest)))

    rival = next((entry for entry in entries if entry["library"] != US), None)
    ratio = ""
    if rival:
        ratio = f"**{rival['seconds'] / ours['seconds']:.1f}x** {rival['library']}"
        ratio += "" if _is_as_good(ours, rival) else " (ours is worse)"
    return [case, ratio, *(cell(by_library[name]) for name in libraries)]


def _race_table(entries):
    libraries = list(_group(entries, "library"))
    rows = [_race_row(*item, libraries) for item in _group(entries, "case").items()]
    legend = f"Each cell: time, peak extra memory, {entries[0]['quality']}."
    return legend + "\n\n" + _markdown(["Case", "Ratio", *libraries], rows)


def _scaling_table(entries):
    rows = []
    for case, own in _group(entries, "case").items():
        by_setting = {entry["setting"]: entry for entry in own}
        one, two, tenth = map(by_setting.get, ["1 thread", "2 threads", "a tenth of the rows"])
        if one and two and tenth:
            cells = [_duration(e["seconds"]) + _memory(e) for e in (one, two, tenth)]
            rows.append([case, f"**{one['seconds'] / two['seconds']:.2f}x**", *cells])
    header = ["Case", "Gain", "1 thread", "2 threads", "2 threads, a tenth of the rows"]
    return _markdown(header, rows)


def _first_calls_table(entries):
    rows = [[e["case"], _duration(e["cold"]), _duration(e["warm"])] for e in entries]
    return _markdown(["First fit and predict", "Empty cache", "Warm cache"], rows)


def _figures_table(entries):
    header = ["Case", *entries[0]["figures"]]
    return _markdown(header, [[e["case"], *e["figures"].values()] for e in entries])


def _latency_table(entries):
    """Each entry has microseconds by the name of a column."""
    rows, columns = [], list(entries[0]["times"])
    for case, own in _group(entries, "case").items():
        times = [[entry["times"][name] for entry in own] for name in columns]
        agreement = " / ".join(f"{entry['agreement']:.1%}" for entry in own)
        rows.append([case, *map(_latency_cell, times), agreement])
    names = " / ".join(_group(entries, "library"))
    legend = f"Each cell: microseconds for {names}, and the ratio to the faster peer."
    return legend + "\n\n" + _markdown(["Case", *columns, "Answers as scikit-learn's"], rows)


def _latency_cell(times):
    ours, *theirs = times
    text = " / ".join(f"{time:,.0f}" if time >= 100 else f"{time:.3g}" for time in times)
    return f"{text} **{min(theirs) / ours:.1f}x**" if theirs else text


def _sweep_table(entries):
    """Sum up each size, and list the cases with the lowest ratios."""
    found = []
    for ours, *theirs in _group(entries, "case").values():
        if ours["library"] == US and theirs:
            rival = min(theirs, key=lambda entry: entry["seconds"])
            ratio = rival["seconds"] / ours["seconds"]
            is_behind = any(e["library"] == BASE and e["seconds"] < ours["seconds"] for e in theirs)
            found.append(ours | {"ratio": ratio, "rival": rival["library"], "behind": is_behind})
    sizes = []
    for size, own in _group(found, "rows").items():
        ratios = [entry["ratio"] for entry in own]
        counts = [sum(ratio < limit for ratio in ratios) for limit in (float("inf"), 2, 1)]
        counts.append(sum(entry["behind"] for entry in own))
        mean = statistics.geometric_mean(ratios)
        sizes.append(
            [size if isinstance(size, str) else f"{size:,}", f"**{mean:.1f}x**", *map(str, counts)]
        )
    worst = [
        [e["case"], f"**{e['ratio']:.2f}x** {e['rival']}", _duration(e["seconds"])]
        for e in sorted(found, key=lambda entry: entry["ratio"])[:_WORST_SHOWN]
    ]
    header = ["Size", "Geometric mean", "Cases", "Under 2x", "Under 1x", f"Behind {BASE}"]
    return _markdown(header, sizes) + "\n\n" + _markdown(["The worst cases", "Ratio", US], worst)


def sections(entries):
    """Return each table by its title."""
    makers = {"Scaling": _scaling_table, "First calls": _first_calls_table}
    makers |= dict.fromkeys(["Sweep", "Sweep of shapes"], _sweep_table)
    by_key = {"figures": _figures_table, "times": _latency_table}

    def table(title, own):
        maker = next((by_key[key] for key in by_key if key in own[0]), _race_table)
        return makers.get(title, maker)(own)

    return {title: table(title, own) for title, own in _group(entries, "table").items()}


def joined(sections):
    """Return sections as Markdown."""
    return "\n\n".join(f"## {title}\n\n{text.strip()}" for title, text in sections.items())


def page(head, old_page, run):
    """Return the page with this run's tables in place of those with their titles."""
    earlier = (part.split("\n", 1) for part in old_page.split("\n## ")[1:])
    kept = {title: text for title, text in earlier if f"\n## {title}\n" not in head}
    stamp = "Measured on {date}, on {hardware}, with {versions}.".format(**run)
    new = {title: f"{text}\n\n{stamp}" for title, text in sections(run["entries"]).items()}
    return f"{head}\n{joined(kept | new)}\n"


def comparison(entries, saved):
    """Return a table of fastml's times against those of a saved run."""

    def times(run):
        ours = (entry for entry in run if entry.get("library") == US)
        return {(e["table"], e["case"], e["setting"]): e["seconds"] for e in ours}

    now, then = times(entries), times(saved)
    rows = [
        [
            ": ".join(filter(None, key)),
            _duration(then[key]),
            _duration(now[key]),
            f"{now[key] / then[key] - 1:+.0%}"
            + " REGRESSION" * (now[key] > _REGRESSION * then[key]),
        ]
        for key in now
        if key in then
    ]
    return _markdown(["Case", "Saved", "Now", "Change"], rows)
