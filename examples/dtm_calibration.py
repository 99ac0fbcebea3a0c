"""Measure the level and the power of the default hole test, and print the tables of docs/dtm.md.

    python examples/dtm_calibration.py [planar] [spatial] [cohorts] [--pores POINTS.csv]

A rate is the fraction of clouds with p <= 0.05. With the defaults this takes about 40 core-minutes.
"""

import argparse

import dtm_scenarios as scenarios
import numpy as np

import tdadask as td

LEVEL = 0.05
COHORT_COUNT, COHORT_SIZE = 200, 50
COHORT_POINT_COUNTS = (50, 100, 200, 400)
# Point count: (cloud count, resample count). Both resample counts make the level 0.05 attainable.
PLANAR_RUNS = {50: (200, 19), 300: (200, 39), 1500: (100, 39), 10_000: (20, 19)}
SPATIAL_RUNS = {500: (60, 19)}
POWER_POINT_COUNTS = (300, 500, 1500)


def measure_rates(sampler, point_count, cloud_count, resample_count, seed):
    """Return the rejection rate in each degree from 1."""
    rng = np.random.default_rng([seed, point_count])
    clouds = [sampler(rng, point_count) for _ in range(cloud_count)]
    degrees = range(1, clouds[0].shape[1])
    result = td.acyclicity_test(clouds, degree=degrees, n_resamples=resample_count, rng=rng)
    table = result.to_dataframe()
    return (table["pvalue"] <= LEVEL).groupby(table["degree"]).mean().tolist()


def print_rates(title, samplers, runs, cloud_fraction, seed):
    print(f"\n| {title} | " + " | ".join(f"n = {count:,}" for count in runs) + " |")
    print("| --- " * (len(runs) + 1) + "|")
    for name, sampler in samplers.items():
        cells = [
            measure_rates(sampler, count, max(1, round(cloud_fraction * clouds)), resamples, seed)
            for count, (clouds, resamples) in runs.items()
        ]
        rates = " | ".join(" / ".join(f"{rate:.2f}" for rate in cell) for cell in cells)
        print(f"| {name} | {rates} |", flush=True)


def print_familywise_error(cohort_count, resample_count, seed):
    """Test cohorts in which each cloud has a random size and a random scenario without a hole."""
    rng = np.random.default_rng(seed)
    samplers = list(scenarios.PLANAR_WITHOUT_HOLE.values())
    error_count = 0
    for _ in range(cohort_count):
        clouds = [
            sampler(rng, rng.choice(COHORT_POINT_COUNTS))
            for sampler in rng.choice(samplers, COHORT_SIZE)
        ]
        result = td.acyclicity_test(clouds, n_resamples=resample_count, rng=rng)
        error_count += result.to_dataframe()["pvalue_fwer"].min() <= LEVEL
    print(f"\n{error_count} of {cohort_count} cohorts of {COHORT_SIZE} clouds report a hole")


def print_pore_rates(path, resample_count, seed):
    clouds = td.read_clouds(path)
    print("\n| Null | Unadjusted | Family-wise |\n| --- | --- | --- |")
    for null in ("clustered", "ball"):
        result = td.acyclicity_test(clouds, null=null, n_resamples=resample_count, rng=seed)
        rates = (result.to_dataframe()[["pvalue", "pvalue_fwer"]] <= LEVEL).mean()
        print(f"| {null} | {rates['pvalue']:.2f} | {rates['pvalue_fwer']:.2f} |", flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help="planar, spatial or cohorts; by default all")
    parser.add_argument("--pores", help="test the clouds of this file, which are all rings")
    parser.add_argument("--points", type=int, nargs="+", help="only these point counts")
    parser.add_argument("--fraction", type=float, default=1, help="scales the cloud counts")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    tables = options.tables or ([] if options.pores else ["planar", "spatial", "cohorts"])
    if unknown := set(tables) - {"planar", "spatial", "cohorts"}:
        parser.error(f"no table is named {unknown.pop()}")
    for table, runs, without_hole, with_hole in (
        ("planar", PLANAR_RUNS, scenarios.PLANAR_WITHOUT_HOLE, scenarios.PLANAR_WITH_HOLE),
        ("spatial", SPATIAL_RUNS, scenarios.SPATIAL_WITHOUT_HOLE, scenarios.SPATIAL_WITH_HOLE),
    ):
        runs = {count: run for count, run in runs.items() if count in (options.points or runs)}
        power_runs = {count: run for count, run in runs.items() if count in POWER_POINT_COUNTS}
        if table in tables and runs:
            print_rates("Without a hole", without_hole, runs, options.fraction, options.seed)
        if table in tables and power_runs:
            print_rates("With a hole", with_hole, power_runs, options.fraction, options.seed)
    if "cohorts" in tables:
        print_familywise_error(max(1, round(COHORT_COUNT * options.fraction)), 99, options.seed)
    if options.pores:
        print_pore_rates(options.pores, 999, options.seed)


if __name__ == "__main__":
    main()
