"""The flux-leakage study's page and CSV files."""

from pathlib import Path

from fluxglow_training.reports.page import ReportPage
from fluxglow_training.study.mfl import plots
from fluxglow_training.study.mfl.anova import anova
from fluxglow_training.study.mfl.decision import RESPONSES, deng
from fluxglow_training.study.mfl.experiments import GROUPS, INNER_FOLDS, Cracks, ExperimentPlan, MflFindings
from fluxglow_training.study.mfl.models import MODELS
from fluxglow_training.study.mfl.optimisers import FEWEST, MOST
from fluxglow_training.study.mfl.problem import rmse
from fluxglow_training.study.mfl.tables import TABLES
from fluxglow_training.study.output import heading_of, plain, save_csv


class StudyReport:
    def __init__(
        self, page: ReportPage, cracks: Cracks, findings: dict[str, MflFindings], plan: ExperimentPlan
    ) -> None:
        self._page, self._cracks, self._findings, self._plan = page, cracks, findings, plan

    def _rows(self, table: str, most: int | None = None) -> list[list[object]]:
        """The first `most` rows of each dimension."""
        return [
            [name, *row]
            for name, found in self._findings.items()
            for row in plain(TABLES[table].rows(self._cracks, found))[:most]
        ]

    def _show(self, table: str, most: int | None = None) -> None:
        header = [heading_of(name) for name in ("dimension", *TABLES[table].header)]
        self._page.table(header, self._rows(table, most))

    def write(self, out: Path) -> None:
        for name, table in TABLES.items():
            save_csv(out / f"{name}.csv", ("dimension", *table.header), self._rows(name))
        self._choices()
        self._selection_bias()
        self._models()
        for name, found in self._findings.items():
            self._taguchi(name, found)
        self._tuning()
        self._optimisers()
        self._page.write(out / "report.html")

    def _choices(self) -> None:
        page, cracks = self._page, self._cracks
        page.heading("What each stage chose")
        page.text(
            f"Of {len(cracks.specimens)} images of cracks on {len(set(cracks.specimens))} specimens, "
            f"{cracks.untouched.sum()} were left untouched. Models were chosen on {INNER_FOLDS} inner folds "
            "of the rest, split by specimen, and then scored once on the untouched images. A search's inner "
            "RMSE is the least of many tries, and so is hopeful. RMSEs are in mm."
        )
        self._show("choices")
        page.plot(plots.estimates(cracks, self._findings), "The chosen models on the untouched images.")
        page.text(
            "models/ has each stage's choices, fitted again to all the images. chosen.model takes, "
            "for each dimension, the stage with the least inner RMSE."
        )

    def _selection_bias(self) -> None:
        self._page.heading("How much the paper's way flatters")
        self._page.text(
            f"The paper chooses features on its test set and reports that set's error. Here each of {GROUPS} "
            "groups in turn is such a test set for DPGWO, the next is kept fresh, and the rest train. Both "
            "columns thus cover the same images and the same models."
        )
        self._show("flattery")

    def _models(self) -> None:
        page = self._page
        page.heading("Features and the six models")
        page.plot(
            plots.features(self._cracks, self._findings),
            "The two rankings, F-score (FS) and mutual information (MIS), each as a share of its highest,"
            " and what the search leaves out.",
        )
        page.text("Inner RMSE of each model at its library's defaults, on all the features:")
        rows = [
            (name, *(rmse(found.taguchi.model_errors[model]) for model in MODELS))
            for name, found in self._findings.items()
        ]
        page.table(["dimension", *(f"{name} ({short})" for short, name in MODELS.items())], rows)

    def _taguchi(self, name: str, found: MflFindings) -> None:
        page, taguchi = self._page, found.taguchi
        page.heading(f"Taguchi L16 for {name}")
        header = [heading_of(each) for each in TABLES["l16"].header]
        page.table(header, plain(TABLES["l16"].rows(self._cracks, found)))
        desired, _, score = taguchi.most_desirable()
        page.text(
            f"Inner RMSE picks {taguchi.best()}. Deng's score, which rewards a close fit to the training "
            f"images and picks nothing here, is highest for row {deng(taguchi.responses).argmax() + 1}. "
            f"Composite desirability on the fitted regression is highest, at {score:.3f}, for "
            f"{MODELS[desired.model]} on {desired.features} features by {desired.selection}."
        )
        if (taguchi.responses < 0).any():
            page.text("Some R² values are negative, which Deng's method is not meant for.")
        page.plot(plots.effects(taguchi), f"Main effects and interactions for {name}.")
        page.text(
            "ANOVA over the number of features (NoF), selection method (FSM) and model (MLM). With two "
            "degrees of freedom for error, and no replicates, these tests are weak."
        )
        tables = [anova(taguchi.settings, response)[:-2] for response in taguchi.responses.T]
        rows = [
            (sources[0].name, sources[0].df, *(value for each in sources for value in (each.f, each.p)))
            for sources in zip(*tables, strict=True)
        ]
        columns = [f"{kind}, {heading_of(each)}" for each in RESPONSES for kind in "Fp"]
        page.table(["source", "df", *columns], rows)

    def _tuning(self) -> None:
        self._page.heading("Tuning XGBoost")
        self._page.text(
            f"The best of {self._plan.draws} random settings from the paper's Table 8 for each booster:"
        )
        self._show("tuning", 3)

    def _optimisers(self) -> None:
        page, plan = self._page, self._plan
        page.heading("MFO, GWO, DPGWO and random search")
        page.text(
            f"Each made {plan.runs} runs of {plan.population * plan.iterations} evaluations, over subsets of "
            f"{FEWEST} to {MOST} features. So many fits need a cheap model, so tuned trees "
            "give way to the fewest that do about as well. The search used:"
        )
        page.points(
            f"{name}: {found.searched}, inner RMSE {found.searched.inner_rmse:.4g}"
            for name, found in self._findings.items()
        )
        page.plot(plots.optimisers(self._findings), "Lower is better throughout.")
        page.text(
            "Means over the runs, mean ranks (1 is best) and Friedman's p. Lower is better but for Deng's "
            "score. IGD is measured to the front of all runs together."
        )
        self._show("friedman")
        page.text("DPGWO against each rival in inner RMSE, run for run:")
        self._show("rivals")
