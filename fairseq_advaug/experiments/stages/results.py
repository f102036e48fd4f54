"""The last stages of a comparison: the report with its verdict, and the winner's bundle."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from fairseq_advaug.common.digests import digest_of
from fairseq_advaug.common.files import new_folder
from fairseq_advaug.common.outputs import OutputFolder, in_the_way
from fairseq_advaug.corpus.record import TRAINED_ON_NAME
from fairseq_advaug.evaluation.choices import DEFAULT_METRICS
from fairseq_advaug.evaluation.report import PAGE_NAME
from fairseq_advaug.evaluation.results import RESULTS_NAME, Background, Results
from fairseq_advaug.evaluation.saving import page_folder, save_folder, save_page, scores_folder
from fairseq_advaug.evaluation.scores import score
from fairseq_advaug.evaluation.verdict import Standing, best_run, judge
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.stages.scoring import (
    Translating,
    Validation,
    metrics_of,
    read_standing,
)
from fairseq_advaug.inference.bundle import MANIFEST_NAME, MODEL_NAMES
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.stage import Stage
from fairseq_advaug.runner.store import StageRecord

_BUNDLE_FILES = (
    *(MANIFEST_NAME, MODEL_NAMES["fairseq"], "README.txt", "prepare.json", "pretrained.json"),
    *("dict.*.txt", "bpe.*.codes", "sentencepiece.*.model", "tokenizer.zip", TRAINED_ON_NAME),
)


@dataclass(kw_only=True, eq=False)
class Report(Stage):
    """Of one test set. Its folder is what `evaluate --output` and `report` would write."""

    translations: Sequence[Translating]  # The first is of the baseline.
    data: Data

    summary = "score the translations, and write the report"

    @classmethod
    def of(cls, translations: Sequence[Translating], data: Data, known: Background) -> "Report":
        first, inputs = translations[0], dict[str, Path]()
        assert first.validation
        folder = first.out / f"report-{first.test.name}"
        for each in translations:
            inputs |= {x.name: x.outputs[0] for x in (each, each.validation) if x}
        inputs |= {f"reference {n}": x for n, x in enumerate(first.test.files.references, 1)}
        code = {role: x for role, x in first.validation.inputs.items() if x.suffix == ".py"}
        settings = {"order": [each.name for each in translations], "background": asdict(known)}
        return cls(
            out=first.out,
            name=folder.name,
            outputs=[folder / RESULTS_NAME, folder / PAGE_NAME],
            settings=settings | first.validation.settings,
            inputs=inputs | first.test.sources | code,  # The code is a metric's.
            needs=translations,
            translations=translations,
            data=data,
        )

    def check_outputs(self) -> None:
        super().check_outputs()
        if not self.is_finished():
            scores_folder(self.out / self.name, "--out").check(self.inputs.values())
            page_folder(self.out / self.name, "--out").check()

    def run(self) -> None:
        first = self.translations[0]
        texts, runs = first.test.files.read(), [each.unscored() for each in self.translations]
        metrics = metrics_of(first.planner, self.data, texts, *DEFAULT_METRICS)
        results = score(runs, [texts], metrics)
        results.background = Background(**self.settings["background"])
        standings = [each.validation.standing() for each in self.translations if each.validation]
        results.verdict = judge(results, standings)
        self._keep_earlier({run.name for run in runs})
        save_page(self.out / self.name, results)
        save_folder(self.out / self.name, results)

    def _keep_earlier(self, names: set[str]) -> None:
        path = self.outputs[0]
        if path.is_file() and {run.name for run in Results.load(path).runs} - names:
            copy = self.out / "earlier" / f"{self.name}-{digest_of(path)[:8]}"
            if not copy.exists():
                with new_folder(copy) as (folder, _):
                    shutil.copytree(path.parent, folder, symlinks=True, dirs_exist_ok=True)
            print(f"warning: this report lacks runs of the last one, which is kept as {copy}")


@dataclass(kw_only=True, eq=False)
class WinnersBundle(Stage):
    validations: Sequence[Validation]

    summary = "fairseq-advaug export --format bundle, on the winner's best run"

    @classmethod
    def of(cls, validations: Sequence[Validation], out: Path) -> "WinnersBundle":
        inputs = {each.name: each.outputs[0] for each in validations}
        return cls(
            out=out,
            name="bundle",
            outputs=[out / "bundle" / name for name in _BUNDLE_FILES[:2]],
            settings={"order": list(inputs)},
            inputs=inputs | {each.trained.name: each.trained.model for each in validations},
            needs=validations,
            validations=validations,
        )

    @property
    def folder(self) -> OutputFolder:
        return OutputFolder(self.out / "bundle", "compare", _BUNDLE_FILES, "--out", MANIFEST_NAME)

    def check_outputs(self) -> None:
        # Another experiment's bundle brings its ledger along, but not this stage's record.
        if self.folder.path.is_symlink() or (self.outputs[0].exists() and not self.record()):
            raise in_the_way(self.folder.path, "this comparison", "--out")
        super().check_outputs()
        if not self.is_finished():
            self.folder.check()

    def better_earlier_run(self) -> Standing | None:
        """The run of the folder's bundle, if it is not compared now and beats all that are."""
        record = self.record()
        if not (record and record.finished and all(path.is_file() for path in self.outputs)):
            return None
        earlier = {}
        for name in record.identity["settings"]["order"]:
            path, scored = self.out / f"{name}.json", self.out / "stages" / f"{name}.json"
            if not path.is_file() or not (how := StageRecord.load(scored)):
                continue
            if how.identity["settings"]["metric"] == self.validations[0].settings["metric"]:
                earlier[read_standing(path)] = name
        if not earlier or earlier[best := best_run(list(earlier))] in self.settings["order"]:
            return None
        now = best_run([each.standing() for each in self.validations])
        return best if best.score >= now.score else None

    def run(self) -> None:
        standings = [each.standing() for each in self.validations]
        best = best_run(standings)
        trained = self.validations[standings.index(best)].trained
        with self.folder.update() as new:
            words = [trained.model, "--format", "bundle", "--data", trained.data.path]
            words += ["--output", new, f"--lenpen={best.lenpen}"]
            Command.of("fairseq-advaug", "export", *words).run()
