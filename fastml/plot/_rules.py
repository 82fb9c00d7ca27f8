"""Association rules."""

from typing import Any

from ._canvas import axes, fitted, point_size, shown


def rules(found: Any, ax: Any = None) -> Any:
    """Draw each rule by its support and confidence, in the colour of its lift.

    Parameters
    ----------
    found : Rules
        Up to 20,000 are drawn.
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastml import patterns, plot
    >>> plot.rules(patterns.apriori([["a", "b"], ["a"], ["c"]]).rules(0.5)).get_ylabel()
    'Confidence'
    """
    measure, ax, picks = fitted(found, "measure"), axes(ax), shown(len(found))
    # The highest lifts are drawn last, on top.
    picks = picks[measure("lift")[picks].argsort(kind="stable")]
    support, confidence, lift = (measure(name)[picks] for name in ("support", "confidence", "lift"))
    points = ax.scatter(support, confidence, 2 * point_size(len(picks)), lift, linewidths=0)
    ax.figure.colorbar(points, ax=ax, label="Lift")
    ax.set(xlabel="Support", ylabel="Confidence", title=f"{len(found):,} rules")
    return ax
