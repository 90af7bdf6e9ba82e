"""The result of ``report()``: text for a person, with fields for a program."""

import html
import math
from dataclasses import dataclass, field
from operator import call
from typing import Any, Self

from ..._utils.arrays import Array
from .formatting import IN_LABEL_UNITS, format_number

METRIC_HEADERS = {"rmse": "RMSE", "mae": "MAE", "bias": "bias"}
METRICS_CAPTION = f"Out-of-sample errors on the target labels, {IN_LABEL_UNITS}:"


@dataclass(frozen=True)
class Finding:
    """One line of a `Report`.

    Attributes
    ----------
    kind : str
        "units", "gap code", "wrong label", "replicates" and "broken sensor" mean that the input was modified or
        down-weighted. Other kinds are informational.
    text : str
        The line.
    columns : list
        The names of the columns that it concerns, or their indices in an array.
    rows : list of int
        The zero-based indices of the rows that it concerns.
    """

    kind: str
    text: str
    columns: list = field(default_factory=list)
    rows: list[int] = field(default_factory=list)


class Report(str):
    """The text of ``report()``: one line per finding, and then the table of ``metrics``.

    Attributes
    ----------
    findings : list of Finding
        One per line.
    expected_error : float, or ndarray of shape (n_outputs,)
        The expected RMSE on new target rows; NaN if it cannot be estimated.
    expected_error_range : ndarray of shape (2,) or (2, n_outputs)
        A 90% interval for that RMSE.
    metrics : dict of ndarray
        A table that ``pandas.DataFrame`` accepts, empty without target labels. "model" is "adapted", "source only" (the
        unadapted model), "source + offset" or "target only". "rmse", "mae" and "bias" (the mean of prediction minus
        label) are out of sample on the target labels, without those reported as wrong; NaN for a model that has too
        few labels. With several outputs, "output" is the index of each row's output.
    sites : dict of ndarray
        With ``domain_column``, the "site", "rows", "labels", "offset" and "expected_error" of each site of the target,
        or before ``adapt`` of the source. With several outputs, the last two have one column per output.
    """

    findings: list[Finding]
    expected_error: Any
    expected_error_range: Array
    metrics: dict[str, Array]
    sites: dict[str, Array]

    @classmethod
    def from_findings(cls, findings: list[Finding], metrics: dict[str, Array], **attributes: Any) -> Self:
        """Return the report of `findings` and `metrics`, with these other `attributes`."""
        lines = [finding.text for finding in findings]
        if cells := _format_metrics(metrics):
            widths = [max(map(len, column)) for column in zip(*cells)]
            aligners = [str.rjust if name in METRIC_HEADERS else str.ljust for name in metrics]
            rows = ("  ".join(map(call, aligners, row, widths)) for row in cells)
            lines += [METRICS_CAPTION, *(f"  {row}" for row in rows)]
        report = cls("\n".join(lines))
        vars(report).update(attributes, findings=findings, metrics=metrics)
        return report

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        text = f"<ul>{_wrap_in_tags('li', [finding.text for finding in self.findings])}</ul>"
        if cells := _format_metrics(self.metrics):
            rows = "".join(f"<tr>{_wrap_in_tags('td' if index else 'th', row)}</tr>" for index, row in enumerate(cells))
            text += f"<table><caption>{METRICS_CAPTION}</caption>{rows}</table>"
        return text


def _wrap_in_tags(tag: str, texts: list[str]) -> str:
    """Return one HTML element `tag` for each of `texts`."""
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)


def _format_metrics(metrics: dict[str, Array]) -> list[list[str]]:
    """Return the header and the rows of the table `metrics` as strings; none if it is empty."""
    columns = [
        [METRIC_HEADERS.get(name, name), *map(_format_metric if name in METRIC_HEADERS else str, values)]
        for name, values in metrics.items()
    ]
    return list(map(list, zip(*columns))) if len(metrics["model"]) else []


def _format_metric(value: float) -> str:
    """Return `value` with three significant digits, or "n/a" for NaN."""
    return "n/a" if math.isnan(value) else format_number(value, 3)
