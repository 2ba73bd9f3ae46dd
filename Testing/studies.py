"""Small studies on disk, and faults for their workers to meet."""

import csv
from functools import cache

import bayesvessel as bv

# Python runs this at the start of each worker. It hooks real file access, so the product needs no test switch.
FAULTS = """
import ctypes, os, sys, time

def strike(event, arguments):
    path = str(arguments[{"open": 0, "os.rename": 1}[event]]) if event in ("open", "os.rename") else ""
    name = os.path.basename(path)
    if name == "segfault.nrrd" or (event == "os.rename" and "_fatal_" in name):
        ctypes.string_at(0)
    if name == "hang.nrrd":
        os.close(os.open(path + ".reached", os.O_CREAT))
        time.sleep(600)
    if event == "os.rename" and "_unlucky_" in name and not os.path.exists(mark := os.environ["STRUCK"]):
        os.mkdir(mark)
        os.kill(os.getpid(), 9)

sys.addaudithook(strike)
"""


@cache
def tube(number=0):
    """An upright vessel through the origin, wider for a higher number."""
    return bv.tube_scan([(0, 0, -25), (1, 0, 0), (0, 1, 25)], 2 + 0.2 * number, margin=5, noise=10, seed=number)


def write_study(folder, rows, header="scan,name,r,a,s"):
    """A manifest, and a tube for each scan named `*.nrrd` in it. A row of a scan and a name gets a seed."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = [row if row.count(",") > 1 else f"{row},1,0,0" for row in rows]
    for number, scan in enumerate(dict.fromkeys(row.partition(",")[0] for row in rows)):
        if scan.endswith(".nrrd") and not (folder / scan).exists():
            bv.write_volume(tube(number), folder / scan)
    (folder / "manifest.csv").write_text("\n".join([header, *lines]), encoding="utf-8")
    return folder / "manifest.csv"


def table_of(out):
    with (out / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def finished(out):
    """When each published case was written."""
    return {record.parent.name: record.stat().st_mtime_ns for record in out.glob("cases/[!.]*/.case.json")}
