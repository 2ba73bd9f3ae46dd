"""One cohort of phantoms, run in every way: python benchmarks/cohort.py [--scans 200] [--only-speed] [--full]

Each run is a whole `bayesvessel batch` process. Exits with 1 if a table differs or a result is lost. Linux only.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

import bayesvessel as bv

RUN_KILLS = 8


class Run(NamedTuple):
    seconds: float
    processor: float  # seconds, of the run and its local workers together
    memory: float  # peak MB, likewise
    table: bytes


def write_scan(folder: Path, small: bool, number: int) -> str:
    phantom = bv.neck_phantom(number, stenosis_percent=number * 7 % 86, small=small)
    bv.write_volume(phantom.scan, folder / f"{number}.nrrd")
    return f"{number}.nrrd,left ICA,{','.join(map(str, phantom.click))}\n"


def start(manifest: Path, out: Path, options: list[str], cores: int = 2) -> psutil.Popen:
    command = [sys.executable, "-m", "bayesvessel", "batch", manifest, "--out", out, *options]
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return psutil.Popen(command, preexec_fn=lambda: os.sched_setaffinity(0, allowed), **quiet)


def batch(manifest: Path, out: Path, options: list[str], cores: int = 2, meddle: Callable = lambda run: None) -> Run:
    began, used, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    run = start(manifest, out, options, cores)
    while run.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (run, *run.children())))
            meddle(run)
        time.sleep(0.1)
    if run.returncode:
        sys.exit(f"The run into {out.name} ended with {run.returncode}.")
    return Run(
        time.perf_counter() - began, sum(os.times()[2:4]) - used, peak / 2**20, (out / "results.csv").read_bytes()
    )


def finished(out: Path) -> set[tuple[Path, int]]:
    return {(record, record.stat().st_mtime_ns) for record in out.glob("cases/[!.]*/.case.json")}


def once_at(out: Path, count: int, act: Callable[[psutil.Popen], None]) -> Callable[[psutil.Popen], None]:
    waiting = [act]
    return lambda run: waiting and len(finished(out)) >= count and waiting.pop()(run)


def with_kills(manifest: Path, out: Path, options: list[str], scans: int) -> Run:
    """Kills the whole run again and again, and then one worker of the run that finishes."""
    moments, kept = random.Random(0), set()
    for number in range(RUN_KILLS):
        run = start(manifest, out, options)
        while number % 2 == 0 and run.poll() is None and finished(out) <= kept:  # the others may hit its start
            time.sleep(0.05)
        time.sleep(moments.uniform(0, 1.5))
        with suppress(psutil.Error):
            for process in (run, *run.children()):
                process.kill()
        run.wait()
        kept |= finished(out)
    resumed = batch(manifest, out, options, meddle=once_at(out, (len(kept) + scans) // 2, kill_first_worker))
    if not kept or not kept <= finished(out):
        sys.exit("A finished result was lost or made again.")
    print(f"({len(kept)} results were finished between the kills, and none was made again)", file=sys.stderr)
    return resumed


def kill_first_worker(run: psutil.Popen) -> None:
    for worker in run.children()[:1]:
        worker.kill()


def on_dask(manifest: Path, out: Path, options: list[str], scans: int) -> Run:
    from distributed import LocalCluster

    where = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": out.with_name("dask-scratch")}
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **where) as cluster:
        kill = once_at(out, scans // 2, lambda run: psutil.Process(cluster.workers[0].pid).kill())
        run = batch(manifest, out, [*options, "--scheduler", cluster.scheduler_address], meddle=kill)
    return run._replace(memory=0)


def main(folder: Path, scans: int, full: bool, only_speed: bool) -> None:
    with ProcessPoolExecutor(2) as pool:
        rows = list(pool.map(partial(write_scan, folder, not full), range(scans)))
    one, few, many = (folder / f"{name}.csv" for name in ("one", "few", "many"))
    for manifest, count in ((one, 1), (few, max(scans // 10, 2)), (many, scans)):
        manifest.write_text("scan,name,r,a,s\n" + "".join(rows[:count]))
    options, tables = [] if full else ["--brief"], set()
    batch(one, folder / "compiled", options)

    def show(title: str, run: Run, compare: bool = True) -> Run:
        tables.update([run.table] * compare)
        same = ("the same" if len(tables) == 1 else "DIFFERS") * compare
        cost = f"{run.processor:.1f} s | {run.memory:.0f} MB" if run.memory else " | "
        print(f"| {title} | {run.seconds:.1f} s | {cost} | {same} |", flush=True)
        return run

    print("| Run | Time | Processor time | Peak memory | Table |\n| --- | --- | --- | --- | --- |")
    serial = show(f"{scans} scans, one core", batch(many, folder / "serial", options, cores=1))
    double = show(f"{scans} scans, two cores", batch(many, folder / "double", options))
    tenth = show(f"{max(scans // 10, 2)} scans, two cores", batch(few, folder / "tenth", options), compare=False)
    show("Again, with nothing to do", batch(many, folder / "double", options))
    if not only_speed:
        show("Dask on loopback, one of two workers killed midway", on_dask(many, folder / "dask", options, scans))
        show(f"The rest after {RUN_KILLS} kills of the run", with_kills(many, folder / "killed", options, scans))
    size = sum(path.stat().st_size for path in (folder / "double").rglob("*")) / scans / 2**20
    print(f"\nTwo cores give {serial.seconds / double.seconds:.2f} times one. A vessel takes {size:.1f} MB of disk.")
    print(f"Ten times the scans take {double.memory / tenth.memory:.2f} times the memory.")
    sys.exit(len(tables) > 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=200)
    parser.add_argument("--full", action="store_true", help="whole necks and all outputs, not forks and --brief")
    parser.add_argument("--only-speed", action="store_true", help="leave out Dask and the kills")
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), **vars(parser.parse_args()))
