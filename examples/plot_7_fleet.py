"""
Multi-site data: learning how a new site differs from known sites
=================================================================

Each sector of the US economy is a site (the Bureau of Labor Statistics' figures, from ``vega_datasets``). Its growth
in jobs over a year is predicted from that of all jobs. Three sectors are new, and share a budget of nine labels.
"""

import matplotlib.pyplot as plt
import pandas as pd
from vega_datasets import local_data

from skda import AutoTransferRegressor

jobs = local_data.us_employment().set_index("month")
total_columns = ["private", "goods_producing", "service_providing", "private_service_providing", "nonfarm_change"]
table = (100 * jobs.drop(columns=total_columns).pct_change(12).dropna()).melt("nonfarm", var_name="sector")
X, y = table[["nonfarm", "sector"]], table["value"]
is_target = X["sector"].isin(["construction", "information", "other_services"])

source_model = AutoTransferRegressor(domain_column="sector").fit(X[~is_target], y[~is_target])
selected_rows = X[is_target].index[source_model.rows_to_label(X[is_target], 9)]
adapted_model = source_model.adapt(X[is_target], y[selected_rows].reindex(X[is_target].index))
print(pd.DataFrame(adapted_model.report().sites).round(2))

# %%
# With no label, a new sector's interval covers the variation between sectors. Three labels narrow it.
_, axes = plt.subplots(1, 3, figsize=(10, 3.5), sharey=True, layout="constrained")
for ax, (sector, rows) in zip(axes, X[is_target].sort_values("nonfarm").groupby("sector")):
    for estimator, color, name in (source_model, "grey", "no label"), (adapted_model, "tab:blue", "adapted"):
        ax.plot(rows["nonfarm"], estimator.predict(rows), color=color, label=name)
        ax.fill_between(rows["nonfarm"], *estimator.predict_interval(rows).T, color=color, alpha=0.2)
    labelled = rows.index.intersection(selected_rows)
    ax.plot(rows["nonfarm"], y[rows.index], ".", color="black", markersize=3)
    ax.plot(rows["nonfarm"][labelled], y[labelled], "o", color="tab:red", label="labelled")
    ax.set(title=sector, xlabel="Growth of all jobs (%)")
axes[0].set_ylabel("Growth of the sector (%)")
axes[0].legend()
