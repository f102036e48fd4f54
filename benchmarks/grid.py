"""Train and score the systems of systems.py on the first 10,000 pairs of Multi30k, de-en.

Every setting is trained with seed 1. Each system's best on validation then gets its other seeds.
Runs that the results have already are skipped, and an interrupted one resumes.
"""

import argparse
import multiprocessing
import os
import subprocess
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from pathlib import Path

import runs
import systems
import torch
from forked import in_fresh_process
from standings import Standings

from fairseq_advaug.common.stock_training import PLUGIN


def train(shop: runs.Workshop, standings: Standings, names: list[str], jobs: int) -> int:
    """Returns the number of runs that failed."""
    failed: list[tuple[str, int]] = []
    running: dict[Future[runs.Row], tuple[str, int]] = {}
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        while missing := [job for job in standings.missing(names) if job not in failed]:
            for job in missing:
                if len(running) < jobs and job not in running.values():
                    running[pool.submit(shop.run, *job)] = job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                setting, seed = job = running.pop(future)
                if error := future.exception():
                    failed.append(job)
                else:
                    runs.save(future.result(), standings.results)
                    standings.write()
                outcome = repr(error) if error else f"valid {future.result()['valid_bleu']}"
                print(f"seed {seed}, {setting}: {outcome}", flush=True)
    return len(failed)


def share_threads(jobs: int) -> None:
    threads = max(1, torch.get_num_threads() // jobs)
    torch.set_num_threads(threads)
    # LMs train in a new interpreter, which inherits only the environment.
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(threads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--corpus", type=Path, required=True, help="train, val and test_2016_flickr, .de and .en")
    add("--work", type=Path, default=Path("runs/grid"), help="default: %(default)s")
    add("--results", type=Path, default=Path(__file__).parent / "results")
    add("--systems", nargs="*", choices=systems.SETTINGS, default=list(systems.SETTINGS))
    add("--jobs", type=int, default=1, help="runs at once, which share the CPU's threads")
    add("--commit", help="default: git's")
    args = parser.parse_args()
    share_threads(args.jobs)
    git = ["git", "-C", str(PLUGIN), "rev-parse", "--short", "HEAD"]
    commit = args.commit or subprocess.check_output(git, text=True).strip()
    machine = in_fresh_process(runs.Machine.find, args.jobs)
    shop, standings = (
        runs.Workshop(args.corpus, args.work, machine, commit),
        Standings(args.results),
    )
    failures = train(shop, standings, args.systems, args.jobs)
    standings.write()
    if failures:
        raise SystemExit(f"{failures} runs failed; run again to resume them")


if __name__ == "__main__":
    main()
