"""The last stages of a comparison: the report with its verdict, and the winner's bundle."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_advaug.common.files import scratch_beside
from fairseq_advaug.evaluation.choices import DEFAULT_METRICS
from fairseq_advaug.evaluation.report import PAGE_NAME
from fairseq_advaug.evaluation.results import Run
from fairseq_advaug.evaluation.saving import save_folder
from fairseq_advaug.evaluation.scores import score
from fairseq_advaug.evaluation.training_log import read_curves
from fairseq_advaug.evaluation.verdict import best_run, judge
from fairseq_advaug.experiments.data import Data
from fairseq_advaug.experiments.scoring import Translation, Validation, metrics_of
from fairseq_advaug.inference.bundle import MANIFEST_NAME, MODEL_NAMES
from fairseq_advaug.runner.commands import Command
from fairseq_advaug.runner.stage import KeptStage, Stage
from fairseq_advaug.runner.store import load_json


@dataclass(kw_only=True, eq=False)
class Report(Stage):
    """Of one test set. Its folder is what `evaluate --output` and `report` would write."""

    translations: Sequence[Translation]  # The first is of the baseline.
    data: Data

    summary = "score the translations, and write the report"

    @classmethod
    def of(cls, translations: Sequence[Translation], data: Data) -> "Report":
        first = translations[0]
        folder = first.out / f"report-{first.test.name}"
        references = enumerate(first.test.files.references, 1)
        inputs = {f"reference {number}": path for number, path in references}
        for each in translations:
            inputs |= {stage.name: stage.outputs[0] for stage in (each, each.validation)}
        code = {
            k: v for k, v in first.validation.inputs.items() if v.suffix == ".py"
        }  # A metric's.
        return cls(
            out=first.out,
            name=folder.name,
            outputs=[folder / "results.json", folder / PAGE_NAME],
            settings={"order": [each.name for each in translations], **first.validation.settings},
            inputs=inputs | first.test.sources | code,
            needs=translations,
            translations=translations,
            data=data,
        )

    def run(self) -> None:
        first, folder = self.translations[0], self.outputs[0].parent
        standings = [each.validation.standing() for each in self.translations]
        texts, runs = first.test.files.read(), []
        names = list(dict.fromkeys([self.settings["metric"], *DEFAULT_METRICS]))
        for each, standing in zip(self.translations, standings, strict=True):
            run = each.validation.scored
            known = run.method.name, f"{run.name}/{run.model.name}", run.seed
            curves, search = read_curves(run.training.log_path), {"beam": self.settings["beam"]}
            done = load_json(each.outputs[0])
            runs.append(Run(*known, curves, **done, **search, lenpen=standing.lenpen))
        results = score(runs, [texts], metrics_of(self.data, texts, names, first.validation.cpu))
        results.verdict = judge(results, standings)
        save_folder(folder, results)


@dataclass(kw_only=True, eq=False)
class WinnersBundle(KeptStage):
    validations: Sequence[Validation]

    summary = "fairseq-advaug export --format bundle, on the winner's best run"

    @classmethod
    def of(cls, validations: Sequence[Validation], out: Path) -> "WinnersBundle":
        folder = out / "bundle"
        inputs = {each.name: each.outputs[0] for each in validations}
        return cls(
            out=out,
            name=folder.name,
            folder=folder,
            outputs=[folder / MANIFEST_NAME, folder / MODEL_NAMES["fairseq"]],
            settings={"order": list(inputs)},
            inputs=inputs | {each.scored.name: each.scored.model for each in validations},
            needs=validations,
            validations=validations,
        )

    def has_work(self) -> bool:
        """An earlier winner's bundle is replaced. A folder that we did not write is not."""
        return self.record() is None and self.folder.exists()

    def run(self) -> None:
        standings = [each.standing() for each in self.validations]
        best = best_run(standings)
        run = self.validations[standings.index(best)].scored
        with scratch_beside(self.folder) as scratch:
            words = [run.model, "--format", "bundle", "--data", run.data.path]
            words += ["--output", scratch / "bundle", f"--lenpen={best.lenpen}"]
            Command.of("fairseq-advaug", "export", *words).run()
            # File by file, so that a licence or notes that the user has put there stay.
            self.outputs[0].unlink(missing_ok=True)
            self.folder.mkdir(exist_ok=True)
            for path in sorted(
                (scratch / "bundle").iterdir(), key=lambda p: p.name == MANIFEST_NAME
            ):
                path.replace(self.folder / path.name)
