"""Runs stages in an order that their needs allow, and skips those that are finished."""

import time
from collections.abc import Iterable

from fairseq_advaug.errors import UsageError
from fairseq_advaug.runner.executors import Executor, Job
from fairseq_advaug.runner.progress import ProgressLine
from fairseq_advaug.runner.stage import Stage

_SECONDS_BETWEEN_LOOKS = 0.05
_LOG_TAIL_BYTES = 4000


def in_order(goals: Iterable[Stage]) -> list[Stage]:
    """The goals and all that they need, each once, and each after its needs."""
    found: dict[str, Stage] = {}

    def add(stage: Stage) -> None:
        if stage.name not in found:
            for need in stage.needs:
                add(need)
            found[stage.name] = stage

    for goal in goals:
        add(goal)
    return list(found.values())


def attempt(goals: Iterable[Stage], executor: Executor) -> dict[str, str]:
    """A failure stops only what needs that stage. Returns why each failed, by its name."""
    order = in_order(goals)
    for stage in order:  # The last one too, before the first one trains for hours.
        stage.check_outputs()
    waiting, finished = list(order), set[str]()
    running: dict[Stage, tuple[Job, ProgressLine]] = {}
    failures: dict[str, str] = {}
    ready: list[Stage] = []
    try:
        while True:
            for stage in list(waiting):
                if all(need.name in finished for need in stage.needs):
                    waiting.remove(stage)
                    if stage.is_finished():
                        finished.add(stage.name)
                    else:
                        stage.check()
                        ready.append(stage)
            # Light ones first: they are quick, and may show a fault before a long training does.
            for stage in sorted(ready, key=lambda each: (each.is_heavy, order.index(each))):
                if job := executor.start(stage):
                    ready.remove(stage)
                    running[stage] = job, ProgressLine(stage)
            if not running and not ready:
                return failures
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            for stage, (job, line) in list(running.items()):
                if job.is_running():
                    line.update()
                    continue
                del running[stage]
                job.stop()
                if stage.is_finished():
                    finished.add(stage.name)
                else:
                    failures[stage.name] = _cause(stage)
                line.close(stage.name in finished)
    finally:
        for job, line in running.values():
            job.stop()
            line.close(None)


def run_stages(goals: Iterable[Stage], executor: Executor) -> None:
    if failures := attempt(goals, executor):
        raise UsageError("\n".join(failures.values()))


def _cause(stage: Stage) -> str:
    tail = stage.log_path.read_bytes()[-_LOG_TAIL_BYTES:] if stage.log_path.is_file() else b""
    last = (tail.decode(errors="replace").strip().splitlines() or [""])[-1]
    if not last or " | INFO | " in last:
        last = "it was killed, perhaps for lack of memory; run the command again to go on"
    if not stage.is_heavy:
        return last.partition(": error: ")[2] or last
    return f"{stage.name} failed: {last} (see {stage.log_path})"
