"""Compare AutoTransferRegressor with GPBoost on multi-site tables, with 0 to 10 labels at each new site.

In "one new site", three quarters of the sites are the source, and each other site is a separate target. In "many new
sites", three are the source and all the others form one target. Errors are MSE over the variance of all labels, plus
0.01, as geometric means over the tables. GPBoost has a random intercept and a random slope in up to eight features.
"""

import warnings

import numpy as np
import pandas as pd
from baselines import MultiSiteGPBoost
from common import create_parser, print_row
from joblib import Parallel, delayed
from scipy.stats import gmean
from survey import load_survey_tables
from tasks import load_table

from skda import AutoTransferRegressor

LABEL_COUNTS = (0, 1, 3, 10)  # per site
MAX_SITES, MIN_SITE_ROWS, MAX_SITE_ROWS = 24, 45, 100
# The tables that are used in addition to the survey's: each one's name, and the key of its array of sites.
SITE_KEYS = [
    ("purpleair", "domain"),
    ("parkinsons", "domain"),
    ("battery_capacity", "cell"),
    ("battery_capacity", "domain"),
    ("seattle_buildings", "domain"),
]


class PooledSourceRegressor(AutoTransferRegressor):
    """AutoTransferRegressor that drops "site" from the source, so that it is a target-only categorical column."""

    def fit(self, X, y):
        return super().fit(X.drop(columns="site"), y)


METHODS = {
    "domain_column": AutoTransferRegressor(domain_column="site"),
    "without domain_column": PooledSourceRegressor(),
    "GPBoost": MultiSiteGPBoost(),
}


def load_multi_site_tables(data_directory):
    """Return a list of DataFrames, each with features, a string "site", and a "label" scaled to unit variance."""
    frames = list(load_survey_tables(data_directory, "fleet").values())
    for table_name, site_key in SITE_KEYS:
        table = load_table(data_directory, table_name)
        frame = table["X"].assign(label=table["y"][:, 0], site=table[site_key]).sample(frac=1, random_state=0)
        row_counts = frame["site"].value_counts(sort=False)
        sites = row_counts.index[row_counts >= MIN_SITE_ROWS][:MAX_SITES]
        frames.append(frame[frame["site"].isin(sites)].groupby("site").head(MAX_SITE_ROWS))
    return [
        frame.assign(site="site " + frame["site"].astype(str), label=frame["label"] / frame["label"].std())
        for frame in frames
    ]


def score_adaptation(model, target, label_counts):
    """Adapt `model` to `target`, labelling the first `label_counts[site]` rows of each site.

    Return a DataFrame of the squared error, the interval score and the coverage of each row after its site's tenth,
    indexed by the site's label count.
    """
    X, y = target.drop(columns="label"), target["label"].to_numpy()
    index_in_site = target.groupby("site").cumcount().to_numpy()
    row_label_counts, is_test = target["site"].map(label_counts).to_numpy(), index_in_site >= max(LABEL_COUNTS)
    adapted = model.adapt(X, np.where(index_in_site < row_label_counts, y, np.nan))
    lower, upper = adapted.predict_interval(X[is_test]).T
    distances = abs(y[is_test] - y[is_test].clip(lower, upper))
    metrics = {
        "error": (adapted.predict(X[is_test]) - y[is_test]) ** 2,
        "interval": upper - lower + 20 * distances,
        "coverage": distances == 0,
    }
    return pd.DataFrame(metrics, index=row_label_counts[is_test])


def score_sites_separately(model, target, rng):
    """Return a list of `score_adaptation` results, one for each site of `target` and each of LABEL_COUNTS."""
    return [
        score_adaptation(model, rows, {site: n_labels})
        for site, rows in target.groupby("site")
        for n_labels in LABEL_COUNTS
    ]


def score_sites_jointly(model, target, rng):
    """Return a list of one `score_adaptation` result for all of `target`, whose shuffled sites cycle LABEL_COUNTS."""
    sites = rng.permutation(target["site"].unique())
    return [score_adaptation(model, target, dict(zip(sites, np.resize(LABEL_COUNTS[::-1], len(sites)))))]


PROTOCOLS = {"one new site": score_sites_separately, "many new sites": score_sites_jointly}


def score_table(model, frame, protocol, n_draws):
    """Fit `model` on the source sites of `frame`, and return the mean metrics under `protocol` by label count."""
    warnings.simplefilter("ignore")
    sites = np.random.default_rng(0).permutation(np.unique(frame["site"]))
    is_source = frame["site"].isin(sites[: 3 if protocol is score_sites_jointly else -max(3, len(sites) // 4)])
    model.fit(frame[is_source].drop(columns="label"), frame["label"][is_source].to_numpy())
    results = []
    for seed in range(n_draws):
        results += protocol(model, frame[~is_source].sample(frac=1, random_state=seed), np.random.default_rng(seed))
    return pd.concat(results).groupby(level=0).mean()


def main(options):
    """Print, for each protocol and method, the error by label count, the interval score and the coverage."""
    frames = load_multi_site_tables(options.data_directory)
    for protocol_name, protocol in PROTOCOLS.items():
        print_row(f"{protocol_name}, {len(frames)} tables", *LABEL_COUNTS, "all", "interval", "coverage")
        for name, model in METHODS.items():
            jobs = (delayed(score_table)(model, frame, protocol, options.draws) for frame in frames)
            errors, interval_scores, coverages = np.array(Parallel(options.jobs)(jobs), float).T
            by_label_count, interval_score = gmean(errors + 0.01, axis=1), gmean(interval_scores + 0.01, axis=None)
            print_row(f"  {name}", *by_label_count, gmean(by_label_count), interval_score, coverages.mean())


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--draws", type=int, default=3)
    main(parser.parse_args())
