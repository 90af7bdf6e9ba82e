"""Time every method but WANN that a peer library (ADAPT, SKADA or scikit-learn) also implements.

The columns are skda's seconds, the peer's, the peer's over skda's, skda's quality metric, the peer's, and the fraction
of skda's time that is spent in the wrapped estimator's fits.
"""

import io
import subprocess
import sys
import time
import warnings
from contextlib import redirect_stdout
from functools import partial
from types import SimpleNamespace

import keras
import numpy as np
import skada
from adapt import feature_based, instance_based, parameter_based
from common import KIN_PARAMS, create_parser, print_row, time_call
from scipy.optimize import nnls
from sklearn.dummy import DummyRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

import skda
import skda.neural._engine.backend
from skda.datasets import make_shift
from skda.metrics import linear_discrepancy, mmd

# The reweighting benchmarks share these data: Gaussian features, whose mean is 0.3 higher in the target.
rng = np.random.default_rng(0)
X, X_target, X_target_test = rng.normal(size=(3, 3000, 20)) + np.array([0, 0.3, 0.3])[:, None, None]
X_source_test, y = rng.normal(size=(20_000, 20)), X[:, 0]
X_POOLED, SAMPLE_DOMAIN = np.vstack([X, X_target]), np.repeat([1, -1], 3000)
INNER_FIT_SECONDS = []


def time_silently(function, n_repeats=1):
    """Return the minimum seconds of `function` and its last result. Discard stdout, since peers ignore `verbose=0`."""
    results = []
    with redirect_stdout(io.StringIO()):
        return time_call(lambda: results.append(function()), n_repeats), results[-1]


def make_timed_class(estimator_class):
    """Return a subclass of `estimator_class` whose `fit` appends its duration to INNER_FIT_SECONDS."""

    class TimedEstimator(estimator_class):
        def fit(self, X, y, sample_weight=None):
            start = time.perf_counter()
            super().fit(X, y, sample_weight)
            INNER_FIT_SECONDS.append(time.perf_counter() - start)
            return self

    return TimedEstimator


def compare_with_peer(name, run_skda, run_peer, metric, n_repeats=1):
    """Time `run_skda` and `run_peer`, apply `metric` to the result of each, and print the table row `name`."""
    INNER_FIT_SECONDS.clear()
    start = time.perf_counter()
    skda_seconds, skda_result = time_silently(run_skda, n_repeats)
    inner_fraction = sum(INNER_FIT_SECONDS) / (time.perf_counter() - start)
    peer_seconds, peer_result = time_silently(run_peer, n_repeats)
    scores = [float(time_silently(partial(metric, result))[1]) for result in (skda_result, peer_result)]
    print_row(name, skda_seconds, peer_seconds, peer_seconds / skda_seconds, *scores, inner_fraction or "")


def fit_reweighter(estimator_class, **params):
    """Return the skda reweighter `estimator_class` around a DummyRegressor, fitted on the shared data."""
    return estimator_class(DummyRegressor(), **params).fit(X, y, X_target=X_target)


def fit_skada_weights(adapter):
    """Fit the SKADA `adapter` on the shared data, and return its function from source rows to importance weights."""
    adapter.fit(X_POOLED, np.r_[y, y * np.nan], sample_domain=SAMPLE_DOMAIN)
    return lambda rows: adapter.compute_weights(rows, sample_domain=np.ones(len(rows), int))


def compute_weighted_mmd(weights):
    """Return the squared MMD between the shared source, with `weights` clipped at 0, and the shared target."""
    return mmd(X, X_target, sample_weight=np.maximum(weights, 0), gamma=1 / 40, standardize=False)


def compute_mse(X_test, y_test, model):
    """Return the mean squared error of `model` on `X_test` and `y_test`."""
    return np.mean((np.ravel(model.predict(X_test)) - y_test) ** 2)


def benchmark_kmm():
    """Compare kernel mean matching with SKADA's, and with ADAPT's batched and exact solvers."""

    def run_skda():
        return fit_reweighter(skda.KMMRegressor, gamma=1 / 40).source_weights_

    def run_skada():
        return fit_skada_weights(skada.KMMReweightAdapter(gamma=1 / 40))(X)

    def run_adapt(max_size):
        return instance_based.KMM(gamma=1 / 40, max_size=max_size, verbose=0).fit_weights(X, X_target)

    compare_with_peer("KMM, SKADA (MMD2)", run_skda, run_skada, compute_weighted_mmd, 2)
    for name, max_size in ("batched", 1000), ("exact", 3000):
        compare_with_peer(f"KMM, ADAPT {name} (MMD2)", run_skda, partial(run_adapt, max_size), compute_weighted_mmd)


def benchmark_kmm_heavy_tails():
    """Print KMM's squared MMD over that of the exact quadratic program, on multivariate Student t features."""
    for degrees_of_freedom in 3, 1000:
        rows = rng.normal(size=(4000, 20)) / np.sqrt(rng.chisquare(degrees_of_freedom, (4000, 1)) / degrees_of_freedom)
        source, target = np.split(scale(rows + np.repeat([0, 0.3], 2000)[:, None]), 2)
        # Adding 100 to the kernel penalises any deviation of the weights' sum from 1.
        cholesky = np.linalg.cholesky(rbf_kernel(source, gamma=1 / 40) + 100 + 1e-9 * np.eye(2000))
        target_embedding = rbf_kernel(source, target, gamma=1 / 40).mean(axis=1) + 100
        exact_weights = nnls(cholesky.T, np.linalg.solve(cholesky, target_embedding))[0]
        model = skda.KMMRegressor(DummyRegressor(), gamma=1 / 40).fit(source, source[:, 0], X_target=target)
        skda_mmd, exact_mmd = (
            mmd(source, target, sample_weight=weights, gamma=1 / 40, standardize=False)
            for weights in (model.source_weights_, exact_weights)
        )
        print_row(f"KMM over exact, {degrees_of_freedom} degrees of freedom", skda_mmd / exact_mmd)


def benchmark_density_ratios():
    """Compare KLIEP, uLSIF, RuLSIF and classifier weighting, by the mean log normalised weight of new target rows."""
    gammas = list(2.0 ** np.arange(-5, 6) / 40)

    def compute_log_likelihood(predict_weights):
        return np.log(np.maximum(predict_weights(X_target_test), 1e-300) / predict_weights(X_source_test).mean()).mean()

    def fit_adapt_weights(model):
        model.fit_weights(X, X_target)
        return model.predict_weights

    def run_kliep():
        return fit_reweighter(skda.KLIEPRegressor, gamma=gammas).predict_weights

    compare_with_peer(
        "KLIEP, SKADA (held-out log w)",
        run_kliep,
        lambda: fit_skada_weights(skada.KLIEPReweightAdapter(gammas)),
        compute_log_likelihood,
        3,
    )
    compare_with_peer(
        "KLIEP, ADAPT (held-out log w)",
        run_kliep,
        lambda: fit_adapt_weights(instance_based.KLIEP(gamma=gammas, verbose=0)),
        compute_log_likelihood,
    )
    compare_with_peer(
        "uLSIF, ADAPT (held-out log w)",
        lambda: fit_reweighter(skda.ULSIFRegressor, gamma=gammas).predict_weights,
        lambda: fit_adapt_weights(instance_based.ULSIF(gamma=gammas, lambdas=[0.01, 0.1, 1.0], verbose=0)),
        compute_log_likelihood,
    )
    compare_with_peer(
        "RuLSIF, ADAPT (held-out log w)",
        lambda: fit_reweighter(skda.ULSIFRegressor, gamma=gammas, relative=0.1).predict_weights,
        lambda: fit_adapt_weights(instance_based.RULSIF(gamma=gammas, lambdas=[0.01, 0.1, 1.0], alpha=0.1, verbose=0)),
        compute_log_likelihood,
    )

    def run_classifier():
        classifier = make_timed_class(LogisticRegression)()
        return fit_reweighter(skda.ClassifierWeightingRegressor, classifier=classifier).predict_weights

    for library, run_peer in {
        "SKADA": lambda: fit_skada_weights(skada.DiscriminatorReweightAdapter()),
        "ADAPT": lambda: fit_adapt_weights(instance_based.IWC(verbose=0)),
    }.items():
        compare_with_peer(
            f"classifier, {library} (held-out log w)", run_classifier, run_peer, compute_log_likelihood, 5
        )


def benchmark_discrepancy_minimization():
    """Compare linear discrepancy minimisation with ADAPT's, on 500 rows of each domain."""
    source, target = X[:500], X_target[:500]
    model = skda.GDMRegressor(generalized=False, kernel="linear", min_effective_share=0)
    compare_with_peer(
        "linear DM, 500 rows, ADAPT (discrepancy)",
        lambda: model.fit(source, y[:500], X_target=target).source_weights_,
        lambda: instance_based.LDM(verbose=0).fit_weights(source, target),
        lambda weights: linear_discrepancy(source, target, sample_weight=np.maximum(weights, 0), standardize=False),
    )


def make_task(n_rows, n_features):
    """Return X, y, X_target, the `fit` keywords for 20 labelled target rows, and a model's MSE on the other rows."""
    X, y, X_target, y_target = make_shift(n_rows, n_rows, n_features)
    labelled = {"X_target": X_target[:20], "y_target": y_target[:20]}
    return X, y, X_target, labelled, partial(compute_mse, X_target[20:], y_target[20:])


def benchmark_networks():
    """Compare DANN, TrAdaBoost over networks, and fine-tuning with ADAPT's, with the WANN paper's network for kin."""
    X, y, X_target, labelled, metric = make_task(3000, 20)
    fit_params = {"epochs": 20, "batch_size": 32, "verbose": 0}

    def build_hidden_layers():
        layers = keras.layers
        return [layers.Dense(100, "relu"), layers.Dropout(0.5), layers.Dense(10, "relu"), layers.Dropout(0.2)]

    def build_compiled_network():
        model = keras.Sequential([keras.Input((20,)), *build_hidden_layers(), keras.layers.Dense(1)])
        model.compile("adam", "mse")
        return model

    def make_adapt_params():
        return {"loss": "mse", "optimizer": keras.optimizers.Adam(), "verbose": 0}

    def fit_adapt_dann():
        heads = [keras.Sequential([keras.layers.Dense(1, activation)]) for activation in (None, "sigmoid")]
        model = feature_based.DANN(keras.Sequential(build_hidden_layers()), *heads, lambda_=0.03, **make_adapt_params())
        return model.fit(X, y, X_target, **fit_params)

    def fit_adapt_boosting():
        model = instance_based.TwoStageTrAdaBoostR2(
            build_compiled_network(), n_estimators=3, n_estimators_fs=2, cv=2, verbose=0
        )
        return model.fit(X[:200], y[:200], *labelled.values(), **fit_params | {"epochs": 50})

    def fit_adapt_fine_tuning():
        source_network = build_compiled_network()
        source_network.fit(X, y, **fit_params)
        encoder, head = keras.Sequential(source_network.layers[:-1]), keras.Sequential(source_network.layers[-1:])
        model = parameter_based.FineTuning(encoder, head, **make_adapt_params())
        return model.fit(*labelled.values(), **fit_params | {"epochs": 100})

    params = KIN_PARAMS | {"max_iter": 20}
    dann = skda.DANNRegressor(**params, adversarial_weight=0.03)
    fine_tuning = skda.FineTuningRegressor(**params, calibrate=False)
    network = skda.NetworkRegressor(**KIN_PARAMS | {"max_iter": 50})
    boosting = skda.TrAdaBoostR2Regressor(network, n_stages=3, n_estimators=2, cv=2)
    compare_with_peer("DANN, first fit, ADAPT (MSE)", lambda: dann.fit(X, y, X_target=X_target), fit_adapt_dann, metric)
    compare_with_peer(
        "TrAdaBoost, networks, ADAPT (MSE)",
        lambda: boosting.fit(X[:200], y[:200], **labelled),
        fit_adapt_boosting,
        metric,
    )
    compare_with_peer(
        "fine-tuning, later fit, ADAPT (MSE)", lambda: fine_tuning.fit(X, y, **labelled), fit_adapt_fine_tuning, metric
    )


def compare_wrappers(n_rows, n_features):
    """Compare TrAdaBoost, pooling, feature augmentation and CORAL with ADAPT's, on `n_rows` rows per domain."""
    X, y, X_target, labelled, metric = make_task(n_rows, n_features)
    ridge, target = make_timed_class(Ridge)(), list(labelled.values())
    pairs = {
        "TrAdaBoost": (
            skda.TrAdaBoostR2Regressor(ridge),
            lambda: instance_based.TwoStageTrAdaBoostR2(Ridge(), n_estimators_fs=5, verbose=0).fit(X, y, *target),
        ),
        "one-stage TrAdaBoost": (
            skda.TrAdaBoostR2Regressor(ridge, two_stage=False, n_estimators=10),
            lambda: instance_based.TrAdaBoostR2(Ridge(), verbose=0).fit(X, y, *target),
        ),
        "balanced pooling": (
            skda.PooledRegressor(ridge, 0.5),
            lambda: instance_based.BalancedWeighting(Ridge(), verbose=0).fit(X, y, *target),
        ),
        "augmentation": (
            skda.FeatureAugmentationRegressor(ridge, calibrate=False),
            lambda: feature_based.FA(Ridge(), verbose=0).fit(X, y, *target),
        ),
        "CORAL": (
            skda.CORALRegressor(ridge, align_means=False, min_outside_share=0),
            lambda: feature_based.CORAL(Ridge(), verbose=0).fit(X, y, X_target),
        ),
    }
    for name, (model, run_peer) in pairs.items():
        run_skda = partial(model.fit, X, y, **{"X_target": X_target} if name == "CORAL" else labelled)
        n_repeats = 1 if name == "TrAdaBoost" else 5
        compare_with_peer(f"{name}, {n_rows} x {n_features} (MSE)", run_skda, run_peer, metric, n_repeats)


def benchmark_wrappers():
    """Run `compare_wrappers` at two sizes. They wrap ridge regression, the cheapest realistic estimator."""
    compare_wrappers(3000, 20)
    compare_wrappers(10_000, 500)


def fit_skada_model(adapter, X, y, X_target):
    """Fit a SKADA estimator, or an `adapter` followed by ridge regression. Return an object that predicts targets."""
    model = adapter if hasattr(adapter, "predict") else skada.make_da_pipeline(adapter, Ridge())
    sample_domain = np.repeat([1, -1], [len(X), len(X_target)])
    model.fit(np.vstack([X, X_target]), np.r_[y, np.full(len(X_target), np.nan)], sample_domain=sample_domain)
    return SimpleNamespace(predict=lambda rows: model.predict(rows, sample_domain=np.full(len(rows), -1)))


def fit_skada_transport(adapter, X, y, X_target):
    """Return ridge regression fitted on `X` as mapped by `adapter`, which reads labels as classes and so gets -1."""
    sample_domain = np.repeat([1, -1], [len(X), len(X_target)])
    no_labels = np.full(len(sample_domain), -1)
    X_mapped = adapter.fit_transform(np.vstack([X, X_target]), no_labels, sample_domain=sample_domain)
    return Ridge().fit(X_mapped[: len(X)], y)


def compare_feature_maps(n_rows, n_features, method_names):
    """Compare `method_names` with their peers, on features with ten latent factors and an affine target shift."""
    factors, mixing = rng.normal(size=(2, n_rows, 10)), rng.normal(size=(10, n_features))
    X, X_target = factors @ mixing + 0.3 * rng.normal(size=(2, n_rows, n_features))
    y, y_target = factors[:, :, :3].sum(axis=2)
    X_target, ridge = 1.2 * X_target + rng.normal(size=n_features), make_timed_class(Ridge)()
    models = {
        "SA": skda.SubspaceAlignmentRegressor(ridge, n_components=10),
        "TCA": skda.TCARegressor(ridge),
        "linear OT": skda.OptimalTransportRegressor(ridge),
        "entropic OT": skda.OptimalTransportRegressor(ridge, method="entropic"),
        "JDOT": skda.JDOTRegressor(ridge),
    }
    gamma, variance = 0.1 / (2 * X.var(axis=0).sum()), X.var(axis=0).sum() + X_target.var(axis=0).sum()
    data = X, y, X_target
    peers = [
        ("SA", "ADAPT", lambda: feature_based.SA(Ridge(), n_components=10, verbose=0).fit(*data)),
        ("SA", "SKADA", lambda: fit_skada_model(skada.SubspaceAlignmentAdapter(10), *data)),
        (
            "TCA",
            "ADAPT",
            lambda: feature_based.TCA(Ridge(), n_components=30, kernel="rbf", gamma=gamma, verbose=0).fit(*data),
        ),
        ("linear OT", "SKADA", lambda: fit_skada_model(skada.LinearOTMappingAdapter(), *data)),
        ("entropic OT", "SKADA", lambda: fit_skada_transport(skada.EntropicOTMappingAdapter(0.02 * variance), *data)),
        ("JDOT", "SKADA", lambda: fit_skada_model(skada.JDOTRegressor(Ridge(), n_iter_max=3), *data)),
    ]
    for name, library, run_peer in peers:
        if name in method_names:
            compare_with_peer(
                f"{name}, {n_rows} x {n_features}, {library} (MSE)",
                partial(models[name].fit, X, y, X_target=X_target),
                run_peer,
                partial(compute_mse, X_target, y_target),
                1 if name in ("TCA", "entropic OT") else 2,
            )


def benchmark_feature_maps():
    """Run `compare_feature_maps` for subspace alignment, TCA, optimal transport and JDOT."""
    compare_feature_maps(1500, 20, ["SA", "TCA", "linear OT", "JDOT"])
    compare_feature_maps(500, 20, ["entropic OT"])
    compare_feature_maps(10_000, 500, ["SA", "linear OT"])


def benchmark_neighbor_and_label_shift_weights():
    """Compare nearest-neighbour weights by squared MMD, and label-shift weights by MSE from the true density ratio."""
    for library, run_peer in {
        "ADAPT": lambda: instance_based.NearestNeighborsWeighting(n_neighbors=1, verbose=0).fit_weights(X, X_target),
        "SKADA": lambda: fit_skada_weights(skada.NearestNeighborReweightAdapter())(X),
    }.items():
        compare_with_peer(
            f"neighbours, {library} (MMD2)",
            lambda: fit_reweighter(skda.NeighborWeightingRegressor, smoothing=0).source_weights_,
            run_peer,
            compute_weighted_mmd,
            3,
        )
    y, y_target = rng.normal(size=150), rng.normal(0.5, 0.7, 150)
    source, target = (labels[:, None] + rng.normal(size=(150, 5)) for labels in (y, y_target))
    true_ratio, sample_domain = np.exp(y**2 / 2 - (y - 0.5) ** 2 / 0.98) / 0.7, np.repeat([1, -1], 150)

    def run_skada():
        adapter = skada.MMDTarSReweightAdapter(gamma=0.1).fit(
            np.vstack([source, target]), np.r_[y, y_target * np.nan], sample_domain=sample_domain
        )
        return adapter.source_weights_

    compare_with_peer(
        "label shift, 150 rows, SKADA (MSE of w)",
        lambda: skda.LabelShiftRegressor(DummyRegressor()).fit(source, y, X_target=target).source_weights_,
        run_skada,
        lambda weights: np.mean((weights / weights.mean() - true_ratio) ** 2),
    )


def compare_alignment_network(name, **adapt_params):
    """Compare a first fit of the method `name` with ADAPT's, with the same layers and number of steps.

    `adapt_params` give ADAPT's alignment loss the same weight as skda's, where ADAPT has such a parameter.
    """
    X, y, X_target, y_target = make_shift(3000, 3000, 20, label_shift=0)

    def build_mlp(*sizes, output_activation=None):
        dense = keras.layers.Dense
        return keras.Sequential([*(dense(units, "relu") for units in sizes[:-1]), dense(sizes[-1], output_activation)])

    def run_adapt():
        critic = {"ADDA": [build_mlp(32, 1, output_activation="sigmoid")], "WDGRL": [build_mlp(32, 1)]}.get(name, [])
        params = {"loss": "mse", "optimizer": keras.optimizers.Adam(0.003), "verbose": 0}
        encoder = build_mlp(96, 64, output_activation="relu")
        model = getattr(feature_based, name)(encoder, build_mlp(1), *critic, **params, **adapt_params)
        if name in ("ADDA", "MCD"):  # these pretrain on the source, for epochs that count towards the 40
            model.set_params(pretrain__epochs=27)
            return model.fit(X, y, X_target, epochs=13, batch_size=64, verbose=0)
        return model.fit(X, y, X_target, epochs=40, batch_size=64, verbose=0)

    compare_with_peer(
        f"{name}, first fit, ADAPT (MSE)",
        partial(getattr(skda, f"{name}Regressor")(max_iter=40).fit, X, y, X_target=X_target),
        run_adapt,
        partial(compute_mse, X_target, y_target),
    )


def benchmark_deep_coral_and_mdd():
    """Run `compare_alignment_network` for Deep CORAL and MDD."""
    compare_alignment_network("DeepCORAL", lambda_=1.0)
    compare_alignment_network("MDD", lambda_=0.01, gamma=4.0)


def benchmark_adversarial_networks():
    """Run `compare_alignment_network` for ADDA, WDGRL and MCD."""
    compare_alignment_network("ADDA")
    compare_alignment_network("WDGRL", lambda_=0.003)
    compare_alignment_network("MCD")


def benchmark_iwn():
    """Compare a first fit of the importance weighting network with ADAPT's, with the same layers and step count."""

    def run_skda():
        return fit_reweighter(skda.IWNRegressor).source_weights_

    def run_adapt():
        weighter = keras.Sequential([keras.layers.Dense(32, "relu"), keras.layers.Dense(1)])
        model = instance_based.IWN(DummyRegressor(), weighter, optimizer=keras.optimizers.Adam(0.005), verbose=0)
        return np.ravel(model.fit_weights(X, X_target, epochs=11, batch_size=32, verbose=0))

    compare_with_peer("IWN, first fit, ADAPT (MMD2)", run_skda, run_adapt, compute_weighted_mmd)


def compare_source_model_transfer(n_rows, n_features):
    """Compare regular transfer and PRED, which reuse a source model, with ADAPT's, on `n_rows` source rows."""
    X, y, _, labelled, metric = make_task(n_rows, n_features)
    ridge, target, size = make_timed_class(Ridge)(), list(labelled.values()), f"{n_rows} x {n_features}"
    compare_with_peer(
        f"regular transfer, {size} (MSE)",
        partial(skda.RegularTransferRegressor(ridge).fit, X, y, **labelled),
        lambda: parameter_based.RegularTransferLR(Ridge().fit(X, y), verbose=0).fit(*target),
        metric,
        5,
    )
    compare_with_peer(
        f"PRED, {size} (MSE)",
        partial(skda.PREDRegressor(ridge).fit, X, y, **labelled),
        lambda: feature_based.PRED(Ridge(), verbose=0).fit(X, y, *target),
        metric,
        5,
    )


def benchmark_source_model_transfer():
    """Run `compare_source_model_transfer` at two sizes."""
    compare_source_model_transfer(3000, 20)
    compare_source_model_transfer(10_000, 500)


def benchmark_feature_selection():
    """Compare feature selection with ADAPT's fMMD. Each of 20 features is the label plus noise, and 4 are shifted."""
    y, y_target = rng.normal(size=(2, 300))
    X, X_target = (labels[:, None] + rng.normal(size=(300, 20)) for labels in (y, y_target))
    X_target[:, :4] += 5
    compare_with_peer(
        "feature selection, 300 x 20 (MSE)",
        partial(skda.FeatureSelectionRegressor(make_timed_class(Ridge)()).fit, X, y, X_target=X_target),
        lambda: feature_based.fMMD(Ridge(), verbose=0).fit(X, y, X_target),
        partial(compute_mse, X_target, y_target),
    )


def benchmark_gaussian_process():
    """Compare NeuralKernelRegressor with scikit-learn's Gaussian process. Both learn a length scale per feature."""
    X, y, X_test, y_test = make_shift(1000, 1000, 20, feature_shift=0, label_shift=0)
    kernel = 1.0 * RBF(np.full(20, np.sqrt(20))) + WhiteKernel()
    compare_with_peer(
        "GP, 1000 rows, scikit-learn (MSE)",
        lambda: skda.NeuralKernelRegressor().fit(X, y),
        lambda: GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y),
        partial(compute_mse, X_test, y_test),
    )


def benchmark_imports():
    """Print the seconds of three import statements, each the minimum over new processes that have imported sklearn."""
    script = "import sklearn, time; start = time.perf_counter(); {}; print(time.perf_counter() - start)"
    for statement in "import skda", "from skda import WANNRegressor", "from skda import AutoTransferRegressor":
        durations = [float(subprocess.check_output([sys.executable, "-c", script.format(statement)])) for _ in range(3)]
        print_row(f"{statement}, s", min(durations))


# Several parts draw from the module's `rng`, so their data depend on this order.
PARTS = {
    "kmm": benchmark_kmm,
    "kmm_tails": benchmark_kmm_heavy_tails,
    "ratios": benchmark_density_ratios,
    "discrepancy": benchmark_discrepancy_minimization,
    "weights": benchmark_neighbor_and_label_shift_weights,
    "iwn": benchmark_iwn,
    "wrappers": benchmark_wrappers,
    "source_models": benchmark_source_model_transfer,
    "selection": benchmark_feature_selection,
    "maps": benchmark_feature_maps,
    "networks": benchmark_networks,
    "aligning": benchmark_deep_coral_and_mdd,
    "adversaries": benchmark_adversarial_networks,
    "process": benchmark_gaussian_process,
    "imports": benchmark_imports,
}

if __name__ == "__main__":
    parser = create_parser(__doc__, needs_data=False)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    warnings.simplefilter("ignore")
    for name in parser.parse_args().parts:
        PARTS[name]()
