"""Argument parsing, timing, table output and network hyperparameters that the benchmarks share."""

import argparse
import signal
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil

# The WANN paper's training: no whitening or weight decay, no dropout unless stated, a constant learning rate and C = 1.
PAPER_PARAMS = {
    "learning_rate": 0.001,
    "anneal": False,
    "max_norm": 1,
    "whiten": False,
    "dropout": 0,
    "weight_decay": 0,
}
PAPER_WANN_PARAMS = {"weight_penalty": 0, "adversary_bound": None, "calibrate": False}
SUPERCONDUCTIVITY_PARAMS = PAPER_PARAMS | {"hidden_layer_sizes": (100,), "max_iter": 200, "batch_size": 1000}
KIN_PARAMS = PAPER_PARAMS | {"hidden_layer_sizes": (100, 10), "dropout": (0.5, 0.2), "max_iter": 300, "batch_size": 32}
REVIEWS_PARAMS = KIN_PARAMS | {"max_iter": 200, "batch_size": 64}


def create_parser(description, needs_data=True):
    """Return an ArgumentParser. With `needs_data`, it has the arguments `data_directory` and `--jobs`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if needs_data:
        parser.add_argument("data_directory", type=Path, help="the directory that contains data/; see doc/data.rst")
        parser.add_argument("--jobs", type=int, default=2, help="the number of worker processes")
    return parser


def time_call(function, n_repeats=1):
    """Call `function` `n_repeats` times, and return the minimum wall-clock duration in seconds."""
    durations = []
    for _ in range(n_repeats):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return min(durations)


@contextmanager
def measure_resources():
    """Yield a namespace that has the resource usage of the `with` block once the block has ended.

    `seconds` is the duration, and `peak_gigabytes` the process's peak resident memory. `max_signal_latency` is the
    longest interval in seconds between runs of a 50 ms timer's signal handler: the longest that Ctrl-C would wait.
    """
    usage, stop_event, process = SimpleNamespace(peak_gigabytes=0), threading.Event(), psutil.Process()

    def record_peak_memory():
        while True:
            usage.peak_gigabytes = max(usage.peak_gigabytes, process.memory_info().rss / 1e9)
            if stop_event.wait(0.02):
                return

    thread, signal_times = threading.Thread(target=record_peak_memory), [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: signal_times.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    thread.start()
    try:
        yield usage
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        intervals = np.diff([*signal_times, time.perf_counter()])
        usage.seconds, usage.max_signal_latency = intervals.sum(), intervals.max()
        stop_event.set()
        thread.join()


def print_row(name, *values):
    """Print one table row: `name`, then `values` right-aligned, floats with 4 significant digits."""
    print(
        f"{name:42}",
        *(f"{value:9.4g}" if isinstance(value, float) else f"{value!s:>9}" for value in values),
        flush=True,
    )
