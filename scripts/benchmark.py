#!/usr/bin/env python3
"""Measures the figures in docs/performance.md, each against its target.

    scripts/benchmark.py [NAME ...]

It builds offmatrix with cargo, unless OFFMATRIX names a binary. A measurement whose tool
(lit, ctest, chromium, an NVIDIA GPU) is absent says so and is left out.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
OFFMATRIX = os.environ.get("OFFMATRIX", str(REPOSITORY / "target/release/offmatrix"))
HOST = '[toolchains.gcc]\nfamily = "gcc"\ntarget = "host"\n'
CPU = '[toolchains.clang]\nfamily = "llvm"\ntarget = "cpu"\n'
NVIDIA = '[toolchains.gcc]\nfamily = "gcc"\ntarget = "nvidia"\nflags = ["-O2"]\n'


@dataclass
class Cost:
    seconds: float
    megabytes: float


def once(folder: Path, *command: str) -> Cost:
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed in {folder}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def warm(folder: Path, *command: str, times: int = 5) -> Cost:
    """The median time and the most memory, after one run that is not counted."""
    costs = [once(folder, *command) for _ in range(times + 1)][1:]
    seconds = statistics.median(cost.seconds for cost in costs)
    return Cost(seconds, max(cost.megabytes for cost in costs))


def in_turns(folder: Path, *commands: list[str], times: int) -> list[float]:
    """The median of each. They take turns, so a busy spell slows all of them alike."""
    rounds = [
        [once(folder, *each).seconds for each in commands] for _ in range(times + 1)
    ]
    return [statistics.median(seconds) for seconds in zip(*rounds[1:], strict=True)]


def say(what: str, figures: str, target: str, met: bool) -> None:
    print(f"{what}: {figures} [{target}: {'met' if met else 'MISSED'}]", flush=True)


def cells_of(run: Path) -> list[dict[str, Any]]:
    return list(json.loads((run / "results.json").read_text())["cells"])


def trivial(folder: Path, cells: int) -> Path:
    """A matrix of cells that differ only in their argument, and the same program by hand."""
    folder = folder / str(cells)
    folder.mkdir()
    (folder / "main.c").write_text("int main(void) { return 0; }\n")
    values = "".join(f'v{n} = {{ args = ["{n}"] }}\n' for n in range(cells))
    case = '[cases.trivial]\nmodel = "none"\nmain = ["main.c"]\n'
    (folder / "matrix.toml").write_text(f"{HOST}{case}[axes.n]\n{values}")
    once(folder, "gcc", "main.c", "-o", "main")
    return folder


def overhead(folder: Path) -> None:
    folder = trivial(folder, 1000)
    by_hand = ["sh", "-c", "seq 1000 | xargs -P2 -n1 ./main"]
    ours, xargs = in_turns(folder, [OFFMATRIX, "run", "-j2"], by_hand, times=15)
    figures = f"{ours:.2f} s, xargs {xargs:.2f} s, {ours / xargs:.2f} x"
    say("1,000 trivial cells", figures, "at most 1.5 x", ours <= 1.5 * xargs)

    tests = "".join(f"add_test(t{n} {folder}/main {n})\n" for n in range(1000))
    (folder / "CTestTestfile.cmake").write_text(tests)
    (folder / "lit").mkdir()
    (folder / "lit/lit.cfg").write_text(
        "import lit.formats\nconfig.name = 't'\nconfig.suffixes = ['.test']\n"
        "config.test_format = lit.formats.ShTest()\n"
    )
    for n in range(1000):
        (folder / f"lit/t{n}.test").write_text(f"RUN: {folder}/main {n}\n")
    for peer in (["ctest", "-j2"], ["lit", "-j2", "lit"]):
        if not shutil.which(peer[0]):
            print(f"  {peer[0]} is not installed")
            continue
        theirs = warm(folder, *peer).seconds
        figures = f"{theirs:.2f} s, {theirs / xargs:.2f} x xargs"
        say(f"  {peer[0]}", figures, "slower than offmatrix", ours < theirs)


def sharing(folder: Path) -> None:
    for name, toolchain in (("Clang's CPU device", CPU), ("GCC's host", HOST)):
        (folder / name[0]).mkdir()
        sharing_on(folder / name[0], name, toolchain)


def sharing_on(folder: Path, device: str, toolchain: str) -> None:
    cases = REPOSITORY / "cases/routine-across-files"
    links = ["direct", "static", "shared", "dlopen", "python"]
    linkers = ["offload", "plain", "host"]
    library = [str(cases / name) for name in ("routine_omp.c", "kernel_omp.c")]
    (folder / "matrix.toml").write_text(
        f'{toolchain}flags = ["-O2"]\n[axes]\nlink = {links}\nmain_linker = {linkers}\n'
        f'[cases.a]\nlibrary = {library}\nmain = ["{cases}/main.c"]\n'
        # Some of these links fail, which takes as long.
        "[[known]]\nstage = 'link'\nmatches = 'undefined'\nreason = 'no flags'\nstrict = false\n"
    )
    fresh = f"rm -rf .offmatrix; {OFFMATRIX} run -j2"

    listing = [OFFMATRIX, "list", "--commands", "--format", "json"]
    planned = json.loads(subprocess.check_output(listing, cwd=folder))["cells"]
    assert len(planned) == len(list(product(links, linkers)))
    for number, cell in enumerate(planned):
        loaders = f"cp {REPOSITORY}/src/plan/loader.* ."
        steps = [subprocess.list2cmdline(step["command"]) for step in cell["steps"]]
        script = " && ".join([f"mkdir -p {number}", f"cd {number}", loaders, *steps])
        (folder / f"{number}.sh").write_text(script.replace("$", "\\$") + " || true\n")
    each = "ls *.sh | xargs -P2 -n1 sh"
    together, apart = in_turns(folder, ["sh", "-c", fresh], ["sh", "-c", each], times=3)
    figures = (
        f"{together:.2f} s, each on its own {apart:.2f} s, {apart / together:.2f} x"
    )
    say(
        f"15 cells of one library, cold, on {device}",
        figures,
        "at least 2 x",
        apart >= 2 * together,
    )
    ran = [
        step for cell in cells_of(folder / "reports/latest") for step in cell["steps"]
    ]
    distinct = {step["folder"]: step for step in ran if "reuse" in step}.values()
    linking = sum(step["seconds"] for step in distinct if step["kind"] == "link")
    print(f"  links that differ from each other: {linking / 2:.2f} s on each core")


def shipped(folder: Path) -> None:
    matrix = str(REPOSITORY / "matrix.toml")
    run = [OFFMATRIX, "run", "-m", matrix, "--out", "run", "--work-dir", "work", "-j2"]
    cold = once(folder, *run).seconds
    say("the shipped matrix, cold", f"{cold:.0f} s", "under 180 s", cold < 180)
    again = warm(folder, *run, times=3).seconds
    figures = f"{again:.1f} s, {cold / again:.0f} x"
    say("the shipped matrix, unchanged", figures, "at least 10 x", cold >= 10 * again)


def latency(folder: Path) -> None:
    folder = trivial(folder, 1)
    ours = warm(folder, OFFMATRIX, "run", times=21).seconds
    beyond = ours - warm(folder, "./main", times=21).seconds
    say("one warm cell", f"{beyond * 1000:.0f} ms", "under 50 ms", beyond < 0.05)


def scale(folder: Path) -> None:
    small, large = trivial(folder, 1000), trivial(folder, 10_000)
    few, many = (warm(each, OFFMATRIX, "run", "-j2") for each in (small, large))
    ratio = many.seconds / few.seconds
    figures = (
        f"{many.seconds:.1f} s, {ratio:.1f} x 1,000 cells, {many.megabytes:.0f} MB"
    )
    met = ratio <= 12 and many.megabytes < 150
    say("10,000 cells", figures, "at most 12 x, under 150 MB", met)
    listed = warm(large, OFFMATRIX, "list").seconds
    say("list of 10,000 cells", f"{listed:.2f} s", "under 0.2 s", listed < 0.2)

    if not shutil.which("chromium"):
        print("  chromium is not installed")
        return
    browser = ["chromium", "--headless", "--disable-gpu", "--no-first-run"]
    browser += ["--disable-background-networking", "--disable-component-update"]
    browser += ["--disable-quic", "--disable-sync", f"--user-data-dir={folder}/profile"]
    browser += ["--no-sandbox"] if os.geteuid() == 0 else []
    report = f"file://{large}/reports/latest/report.html"
    opened = warm(folder, *browser, f"--screenshot={folder}/shot.png", report).seconds
    figures = f"{opened:.1f} s with the browser's start"
    say("report.html of 10,000 cells", figures, "under 2 s", opened < 2)


def trace(folder: Path) -> None:
    place = "file=/src/heat.c function=step line=12 device=0 threadid=1"
    block = "".join(
        f"upload CUDA data  {place} variable=v{n}[:n] bytes={8 * n + 8}\n"
        f"launch CUDA kernel  {place} num_gangs=80 num_workers=1 grid=80 block=128\n"
        f"step {n} done\n"
        for n in range(1000)
    )
    with (folder / "log").open("w") as log:
        log.writelines(block for _ in range(10**9 // len(block) + 1))
    cost = warm(folder, OFFMATRIX, "trace", "log", times=3)
    speed = 1000 / cost.seconds
    figures = f"{speed:.0f} MB/s in {cost.megabytes:.0f} MB"
    say(
        "a 1 GB trace",
        figures,
        "100 MB/s, under 50 MB",
        speed >= 100 and cost.megabytes < 50,
    )


def gpu(folder: Path) -> None:
    if not shutil.which("nvidia-smi"):
        print("GPU programs: there is no NVIDIA GPU")
        return
    for n in range(200):
        (folder / f"t{n}.c").write_text(
            f"int main(void) {{\n  int x = 0;\n#pragma acc parallel copy(x)\n  x = {n};\n"
            f"  return x != {n};\n}}\n"
        )
    case = f'{NVIDIA}[cases.small]\neach = ["t*.c"]\n'
    tuned = '[run]\ngpu_slots = 4\nenv.CUDA_DEVICE_MAX_CONNECTIONS = "1"\n'
    times = []
    for name, settings, jobs in (("serial", "", ["-j1"]), ("tuned", tuned, [])):
        (folder / f"{name}.toml").write_text(case + settings)
        places = ["-m", f"{name}.toml", "--out", name, "--work-dir", f"{name}-work"]
        # The driver keeps what it compiles, which would favour whichever ran second.
        own_cache = ["env", f"CUDA_CACHE_PATH={folder}/{name}-jit"]
        times.append(once(folder, *own_cache, OFFMATRIX, "run", *places, *jobs).seconds)
    verdicts = {
        c["verdict"] for name in ("serial", "tuned") for c in cells_of(folder / name)
    }
    figures = (
        f"{times[1]:.0f} s, one at a time {times[0]:.0f} s, {times[0] / times[1]:.1f} x"
    )
    met = times[0] >= 4 * times[1] and verdicts == {"pass"}
    say("200 GPU programs, cold", figures, "at least 4 x, all pass", met)


def main(names: list[str]) -> None:
    benchmarks: list[Callable[[Path], None]]
    benchmarks = [overhead, sharing, shipped, latency, scale, trace, gpu]
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    if not set(names) <= set(by_name):
        sys.exit(f"the benchmarks are: {', '.join(by_name)}")
    if "OFFMATRIX" not in os.environ:
        subprocess.run(["cargo", "build", "--release"], cwd=REPOSITORY, check=True)
    for name in names or by_name:
        with tempfile.TemporaryDirectory(prefix="offmatrix-benchmark-") as folder:
            by_name[name](Path(folder))


main(sys.argv[1:])
