"""Paired statistics of two results of training.evaluate."""

import numpy as np
import pandas as pd

from .faults import REFERENCE_CONDITIONS

ERROR_FLOOR = 1e-3  # added to each error, so that tasks which are solved almost exactly do not dominate the ratios
TASK_KEYS = ["family", "cluster", "task", "description", "label_count"]
METRICS = ["error", "interval_score", "coverage", "modifies_data"]


def average_draws(results: pd.DataFrame, condition: str = "clean") -> pd.DataFrame:
    """Return the mean of each metric of `results` under `condition`, indexed by TASK_KEYS, with ERROR_FLOOR added."""
    selected = results[results["condition"] == condition].astype({"label_count": int} | dict.fromkeys(METRICS, float))
    means = selected.groupby(TASK_KEYS)[METRICS].mean()
    return means.assign(error=means["error"] + ERROR_FLOOR)


def estimate_ratio(ratios: pd.Series) -> tuple[float, float]:
    """Return the geometric mean of `ratios` and its standard error, clustered by the index level "cluster".

    Tasks from one group of tables are correlated, so each group counts as one independent observation.
    """
    logs = np.log(ratios)
    cluster_sums = (logs - logs.mean()).groupby("cluster").sum()
    variance = len(cluster_sums) * cluster_sums.var() / len(logs) ** 2
    return np.exp(logs.mean()), np.exp(logs.mean()) * np.sqrt(variance)


def format_ratio(ratios: pd.Series) -> str:
    """Return "geometric mean ± standard error" for `ratios`."""
    return "{:.3f} ± {:.3f}".format(*estimate_ratio(ratios))


def compare_metrics(baseline: pd.DataFrame, candidate: pd.DataFrame) -> pd.DataFrame:
    """Return, by family and label count, the ratios of `candidate` to `baseline` and the rates of each.

    Both are results of `average_draws`. Only tasks that both have are used. The family "all" pools the others.
    """
    paired = baseline.join(candidate, how="inner", suffixes=("_baseline", "_candidate"))

    def summarize_tasks(tasks: pd.DataFrame) -> dict[str, object]:
        def format_rates(metric: str) -> str:
            return f"{tasks[f'{metric}_baseline'].mean():.1%} → {tasks[f'{metric}_candidate'].mean():.1%}"

        return {
            "tasks": len(tasks),
            "baseline error": f"{estimate_ratio(tasks['error_baseline'])[0]:.3f}",
            "error ratio": format_ratio(tasks["error_candidate"] / tasks["error_baseline"]),
            "interval score ratio": format_ratio(tasks["interval_score_candidate"] / tasks["interval_score_baseline"]),
            "coverage": format_rates("coverage"),
            "modifies data": format_rates("modifies_data"),
        }

    groups = {("all", count): tasks for count, tasks in paired.groupby("label_count")}
    groups |= dict(list(paired.groupby(["family", "label_count"])))
    table = pd.DataFrame.from_dict({key: summarize_tasks(tasks) for key, tasks in groups.items()}, orient="index")
    return table.rename_axis(["family", "labels"])


def find_worst_tasks(baseline: pd.DataFrame, candidate: pd.DataFrame, count: int = 10) -> pd.DataFrame:
    """Return the `count` rows with the highest error ratio of `candidate` to `baseline`, from `average_draws`."""
    errors = pd.DataFrame({"baseline": baseline["error"], "candidate": candidate["error"]}).dropna()
    errors["ratio"] = errors["candidate"] / errors["baseline"]
    return errors.nlargest(count, "ratio").droplevel("cluster").reset_index()


def compute_fault_costs(results: pd.DataFrame) -> dict[str, str]:
    """Return, for each injected fault in `results`, the ratio of its error to that of its reference condition."""
    return {
        f"{fault} / {reference}": format_ratio(
            (average_draws(results, fault)["error"] / average_draws(results, reference)["error"]).dropna()
        )
        for fault, reference in REFERENCE_CONDITIONS.items()
    }
