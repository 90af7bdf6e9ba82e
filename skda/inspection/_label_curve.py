"""Plot the target error against the number of target labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.parallel import delayed

from .._compose.transfer import SourceStage, compute_held_out_residuals, fit_source_stage, to_named_estimators
from .._data.cv_groups import drop_source_duplicates, find_cv_groups
from .._data.validation import check_arguments
from .._utils.arrays import Array, Table
from .._utils.jobs import run_jobs
from .._utils.parameters import NONE, draw_seed, make_rng, require_int, require_sequence_of
from .._utils.public import register_public
from ._axes import ensure_axes


@register_public("skda.inspection")
class LabelCurveDisplay:
    """A learning curve: the mean squared error on the target against the number of target labels.

    It shows what the labels at hand have gained, and does not predict the gain from further ones. Create it with
    `from_estimator`.

    Parameters
    ----------
    label_counts : ndarray of shape (n_counts,)
        The numbers of target labels used for training.
    errors : dict of ndarray of shape (n_counts, n_repeats)
        Each estimator's mean squared error.

    Attributes
    ----------
    ax_, figure_ : matplotlib objects
        The axes and the figure of the plot.
    lines_ : list of matplotlib lines
        One per estimator: the mean over repeats, in a band of one standard error.

    Examples
    --------
    >>> from skda import FeatureAugmentationRegressor
    >>> from skda.datasets import make_shift
    >>> from skda.inspection import LabelCurveDisplay
    >>> X, y, X_target, y_target = make_shift(n_target=40)
    >>> model = FeatureAugmentationRegressor()
    >>> LabelCurveDisplay.from_estimator(model, X, y, X_target=X_target, y_target=y_target).label_counts
    array([ 2,  4,  8, 15, 30])
    """

    def __init__(self, label_counts: Array, errors: dict[str, Array]) -> None:
        self.label_counts, self.errors = label_counts, errors

    @classmethod
    def from_estimator(
        cls,
        estimator: Any | Sequence[Any] | Mapping[str, Any],
        X: Table,
        y: Any,
        sample_weight: Any = None,
        *,
        X_target: Table,
        y_target: Any,
        source_domain: Any = None,
        label_counts: Any = None,
        n_repeats: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
        ax: Any = None,
    ) -> Self:
        """Fit on nested random subsets of the target labels, and plot the error on the held-out labels.

        Parameters
        ----------
        estimator : regressor, or list or dict of them
            As in `~skda.model_selection.compare`.
        X, y, sample_weight, X_target, y_target, source_domain : array-like
            As in every estimator's ``fit``.
        label_counts : sequence of int, default=None
            The numbers of target labels to train on. None uses five, from 2 to three quarters of the labels. All
            are tested on the same rows.
        n_repeats : int, default=None
            The number of random permutations of the labelled rows. None uses 40 if every estimator has ``adapt``,
            and so fits the source once, and otherwise 5.
        n_jobs : int, default=None
            The number of fits run in parallel.
        random_state : int, RandomState or None, default=0
            Seeds the permutations, and estimators that have no seed.
        verbose : bool, default=False
            Whether to show a progress bar.
        ax : matplotlib Axes, default=None
            The axes to plot on. None creates a figure.

        Returns
        -------
        LabelCurveDisplay
            The display, already plotted.
        """
        (require_int(1) | NONE).check("n_repeats", n_repeats)
        domains = drop_source_duplicates(check_arguments(X, y, sample_weight, X_target, y_target, source_domain))
        domains = replace(domains, target=domains.target[np.unique(find_cv_groups(domains.target.X, domains.target.y))])
        rng = make_rng(random_state)
        n_labels, models = len(domains.target), to_named_estimators(estimator)
        if n_labels < 3:
            raise ValueError(
                f"LabelCurveDisplay requires at least 3 distinct labelled rows; y_target has {n_labels}. Add labels."
            )
        if label_counts is None:
            label_counts = np.geomspace(2, max(2, 3 * n_labels // 4), 5).round().astype(int)
        require_sequence_of(require_int(1)).check("label_counts", label_counts)
        counts = np.unique(label_counts)
        if counts[-1] >= n_labels:
            raise ValueError(
                f"label_counts contains {counts[-1]}, which leaves none of the {n_labels} distinct labelled rows of "
                f"y_target for testing. Use counts <= {n_labels - 1}."
            )
        seed = draw_seed(rng)
        prepared_models = run_jobs(
            [delayed(fit_source_stage)(model, domains, seed) for model in models.values()], n_jobs
        )
        if n_repeats is None:
            n_repeats = 40 if all(isinstance(model, SourceStage) for model in prepared_models) else 5
        repeats = [(rng.permutation(n_labels), draw_seed(rng)) for _ in range(n_repeats)]
        jobs = [
            delayed(compute_held_out_residuals)(
                model, domains, permutation[:count], permutation[counts[-1] :], fit_seed
            )
            for model in prepared_models
            for count in counts
            for permutation, fit_seed in repeats
        ]
        errors = np.array([np.mean(residuals**2) for residuals, _ in run_jobs(jobs, n_jobs, verbose)])
        return cls(counts, dict(zip(models, errors.reshape(len(models), len(counts), -1)))).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Plot each estimator's error curve on ``ax``, or on a new figure, and return ``self``."""
        self.ax_, self.lines_ = ensure_axes(ax), []
        self.figure_ = self.ax_.figure
        for errors in self.errors.values():
            mean = errors.mean(axis=1)
            standard_error = errors.std(axis=1) / np.sqrt(max(errors.shape[1] - 1, 1))
            self.lines_ += self.ax_.plot(self.label_counts, mean, marker="o")
            self.ax_.fill_between(
                self.label_counts,
                mean - standard_error,
                mean + standard_error,
                color=self.lines_[-1].get_color(),
                alpha=0.15,
            )
        for text, name in zip(self.ax_.legend(self.lines_, [""] * len(self.lines_)).get_texts(), self.errors):
            text.set(text=name, parse_math=False, usetex=False)
        self.ax_.set(xscale="log", xlabel="Target labels", ylabel="Mean squared error on the target", ylim=(0, None))
        self.ax_.set_xticks(self.label_counts, map(str, self.label_counts))
        self.ax_.minorticks_off()
        return self
