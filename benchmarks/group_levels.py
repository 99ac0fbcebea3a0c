"""The level and power of the group tests, by simulation.

Run ``python -m benchmarks.group_levels [COUNT] [SCENARIO ...]``. Each line gives the fraction of
COUNT data sets with an overall p <= 0.05, and the fraction with a significant cell in the map.
"""

import sys

import numpy as np
from scipy.ndimage import gaussian_filter1d

import tdadask as td
from benchmarks.harness import use_one_core

RESAMPLE_COUNT = 99
LEVEL = 0.05


def draw_curves(rng, count):
    """Return smooth noise of 4 x 32 cells, with an SD near 1."""
    return 2.3 * gaussian_filter1d(rng.normal(size=(count, 4, 32)), 1.5, axis=2)


def simulate_confounder(rng):
    labels = np.arange(40) % 2
    age = 1.5 * labels + rng.normal(size=40)
    curves = draw_curves(rng, 40) + age[:, None, None] * draw_curves(rng, 1)
    return td.compare_groups, curves, labels, {"covariates": age}


def simulate_confounded_variable(rng):
    age = rng.normal(size=40)
    curves = draw_curves(rng, 40) + age[:, None, None] * draw_curves(rng, 1)
    return td.correlate_curves, curves, age + rng.normal(size=40), {"covariates": age}


def simulate_nested_units(rng):
    """Six patients a group, with more samples from each patient in the second group."""
    units = np.repeat(np.arange(12), rng.integers(1, 4, 12) + 3 * (np.arange(12) >= 6))
    curves = draw_curves(rng, len(units)) + draw_curves(rng, 12)[units]
    return td.compare_groups, curves, units >= 6, {"units": units}


def simulate_unbalanced_units(rng):
    """The worst case: no patient effect, so the few single samples have six times the variance."""
    units = np.repeat(np.arange(14), [6] * 10 + [1] * 4)
    return td.compare_groups, draw_curves(rng, len(units)), units >= 10, {"units": units}


def simulate_paired_units(rng):
    """6 patients x 2 markers x 5 regions, with an effect for each patient and marker."""
    patients, markers, _ = np.indices((6, 2, 5)).reshape(3, -1)
    effects = draw_curves(rng, 6)[patients] + draw_curves(rng, 12)[2 * patients + markers]
    return td.compare_groups, draw_curves(rng, 60) + effects, markers, {"units": patients}


def simulate_unequal_variances(rng, group_sizes):
    """Equal means, and twice the SD in the smallest group. Only the map's null is true."""
    labels = np.repeat(range(len(group_sizes)), group_sizes)
    curves = draw_curves(rng, len(labels)) * (1 + (labels == 0))[:, None, None]
    return td.compare_groups, curves, labels, {}


def simulate_point_counts(rng, group_sizes):
    """Uniform clouds of 200 points and of 600 points."""
    point_counts = np.repeat([200, 600], group_sizes)
    clouds = [rng.random((count, 2)) for count in point_counts]
    return td.compare_clouds, clouds, point_counts, {}


def simulate_paired_clouds(rng):
    """The paired design, with a void of random size for each patient and marker."""
    patients, markers, _ = np.indices((6, 2, 5)).reshape(3, -1)
    radii = rng.uniform(0, 0.3, 12)[2 * patients + markers]
    clouds = [draw_cloud_with_void(rng, 60, radius) for radius in radii]
    return td.compare_clouds, clouds, markers, {"units": patients, "n_simulations": 5}


def simulate_void(rng):
    """10 uniform clouds, and 10 with a void of radius 0.12. The null is false."""
    radii = np.repeat([0, 0.12], 10)
    return td.compare_clouds, [draw_cloud_with_void(rng, 300, r) for r in radii], radii, {}


def draw_cloud_with_void(rng, count, radius):
    points = rng.random((3 * count, 2))
    return points[np.linalg.norm(points - 0.5, axis=1) >= radius][:count]


SCENARIOS = {
    "confounder": simulate_confounder,
    "confounded_variable": simulate_confounded_variable,
    "nested_units": simulate_nested_units,
    "unbalanced_units": simulate_unbalanced_units,
    "paired_units": simulate_paired_units,
    "variances_5_30": lambda rng: simulate_unequal_variances(rng, (5, 30)),
    "variances_10_30": lambda rng: simulate_unequal_variances(rng, (10, 30)),
    "variances_5_15_15": lambda rng: simulate_unequal_variances(rng, (5, 15, 15)),
    "points_10_10": lambda rng: simulate_point_counts(rng, (10, 10)),
    "points_5_15": lambda rng: simulate_point_counts(rng, (5, 15)),
    "paired_clouds": simulate_paired_clouds,
    "void": simulate_void,
}


def measure_rejection_rates(scenario, count):
    """Return the rejection rates of the overall test and of the map."""
    rng, pvalues = np.random.default_rng(0), []
    with use_one_core():
        for _ in range(count):
            test, data, labels, options = SCENARIOS[scenario](rng)
            result = test(data, labels, n_resamples=RESAMPLE_COUNT, rng=rng, **options)
            pvalues.append((result.pvalue, result.dataset["pvalue_fwer"].values.min()))
    return np.mean(np.array(pvalues) <= LEVEL, axis=0)


if __name__ == "__main__":
    data_set_count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for name in sys.argv[2:] or SCENARIOS:
        overall_rate, map_rate = measure_rejection_rates(name, data_set_count)
        print(f"{name:<20} overall {overall_rate:.3f}   map {map_rate:.3f}", flush=True)
