"""
From the bench to the reactor, on real spectra
==============================================

Infrared spectra of a fermentation (Cabaneros Lopez et al., 2021, from ``chemotools``). The source is 21 mixtures
of known glucose, measured off-line. The target is a probe in the running reactor, where six samples go to the
laboratory. To show that grids may differ, the probe keeps only every third channel.
"""

import matplotlib.pyplot as plt
import numpy as np
from chemotools.datasets import load_fermentation_test, load_fermentation_train

from skda import AutoTransferRegressor

bench, glucose = load_fermentation_train()
probe, laboratory = load_fermentation_test()
bench, probe = bench.loc[:, 950:1500], probe.loc[:, 950:1500].iloc[:1600, ::3]  # the run ends at row 1,600
hours = np.arange(len(probe)) * 1.28 / 60  # a spectrum every 1.28 minutes
sample_indices = np.searchsorted(hours, laboratory["time"]).clip(max=len(probe) - 1)

source_model = AutoTransferRegressor(label_range=(0, None)).fit(bench, glucose["glucose"])
selected_samples = source_model.rows_to_label(probe.iloc[sample_indices], 6)
labels = np.full(len(probe), np.nan)
labels[sample_indices[selected_samples]] = laboratory["glucose"].iloc[selected_samples]
adapted_model = source_model.adapt(probe, labels)
print(adapted_model.report())

_, ax = plt.subplots(layout="constrained")
ax.plot(hours, source_model.adapt(probe).predict(probe), color="grey", linewidth=0.7, label="no label")
ax.plot(hours, adapted_model.predict(probe), linewidth=0.7, label="six labels")
ax.fill_between(hours, *adapted_model.predict_interval(probe).T, alpha=0.2, label="90% interval")
ax.plot(laboratory["time"], laboratory["glucose"], "o", color="black", fillstyle="none", label="laboratory")
ax.plot(
    hours[sample_indices[selected_samples]],
    labels[sample_indices[selected_samples]],
    "o",
    color="black",
    label="used as labels",
)
ax.set(xlabel="Hours", ylabel="Glucose (g/L)")
ax.legend()
