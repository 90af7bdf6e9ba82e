"""Create matplotlib axes, importing matplotlib on first use."""

from typing import Any


def ensure_axes(ax: Any) -> Any:
    """Return `ax`, or the axes of a new figure if `ax` is None."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "skda.inspection requires matplotlib, which could not be imported. Install it with: pip install matplotlib"
        ) from error
    return pyplot.subplots(layout="constrained")[1]
