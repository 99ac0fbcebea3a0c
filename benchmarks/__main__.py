"""Print the benchmark tables. Each module that is named here yields its `generate_rows()`."""

import argparse
import importlib

TABLES = {
    "rivals": [
        "acyclicity",
        "dtm",
        "rips",
        "cubical",
        "transforms",
        "images",
        "pht",
        "groups",
        "distances",
        "diagram_features",
        "regression",
        "survival",
    ],
    "waiting": ["startup", "interfaces", "options", "tables", "report"],
    "memory": ["large_cloud", "cells_memory", "transforms_memory", "regression_memory"],
    "scale": ["scale_clouds", "scale_meshes", "integrity", "cluster"],
}


def main():
    modules = [module for table in TABLES.values() for module in table]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    choices = f"tables ({', '.join(TABLES)}) or modules ({', '.join(modules)}); by default all"
    parser.add_argument("names", nargs="*", help=choices)
    names = parser.parse_args().names or TABLES
    if unknown := set(names) - {*TABLES, *modules}:
        parser.error(f"no benchmark is named {unknown.pop()}")
    for name in names:
        print_table(TABLES.get(name, [name]))


def print_table(modules):
    print("\n| Work | Detail | Measured | Target |\n| --- | --- | --- | --- |")
    for module in modules:
        for row in importlib.import_module(f"benchmarks.{module}").generate_rows():
            target = row.target if row.met else f"{row.target} (missed)"
            print(f"| {row.work} | {row.detail} | **{row.measured}** | {target} |", flush=True)


if __name__ == "__main__":
    main()
