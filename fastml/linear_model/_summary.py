"""The table of a fitted model's coefficients."""

from typing import Any

import numpy as np
from scipy import stats

_MARKS = (0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."), (np.inf, "")


class Summary:
    """Estimates with their tests and intervals. `statistics` describes the whole fit."""

    def __init__(
        self,
        names: list[str],
        estimates: np.ndarray,
        errors: np.ndarray,
        freedom: float | None,
        level: float,
        statistics: dict[str, float],
        footer: list[str],
    ) -> None:
        self._names, self._level, self.statistics, self._footer = names, level, statistics, footer
        self._letter, law = ("z", stats.norm()) if freedom is None else ("t", stats.t(freedom))
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios, reach = estimates / errors, law.isf((1 - level) / 2) * errors
        self._columns = {
            "estimate": estimates,
            "std_error": errors,
            "statistic": ratios,
            "p_value": 2 * law.sf(np.abs(ratios)),
            "lower": estimates - reach,
            "upper": estimates + reach,
        }

    def to_frame(self) -> Any:
        """Return a pandas DataFrame of estimate, std_error, statistic, p_value, lower and upper."""
        import pandas as pd

        return pd.DataFrame(self._columns, index=self._names, copy=True)

    def __repr__(self) -> str:
        letter, tail, chances = self._letter, 50 * (1 - self._level), self._columns["p_value"]
        header = ["Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"]
        header += [f"{tail:.3g} %", f"{100 - tail:.4g} %"]
        cells = [[f"{value:.6g}" for value in column] for column in self._columns.values()]
        cells[2] = [f"{z:.3f}" if abs(z) < 1e9 else f"{z:.3e}" for z in self._columns["statistic"]]
        cells[3] = ["<2e-16" if chance < 2e-16 else f"{chance:.3g}" for chance in chances]
        columns = [[title, *own] for title, own in zip(header, cells, strict=True)]
        columns = [[cell.rjust(max(map(len, own))) for cell in own] for own in columns]
        names = ["", *(name if name.isprintable() else repr(name) for name in self._names)]
        names = [name.ljust(max(map(len, names))) for name in names]
        marks = [
            "",
            *(next((m for limit, m in _MARKS if chance < limit), "") for chance in chances),
        ]
        lines = [" ".join(row).rstrip() for row in zip(names, *columns, marks, strict=True)]
        legend = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
        return "\n".join(["Coefficients:", *lines, "---", legend, *self._footer])
