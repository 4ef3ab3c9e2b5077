"""A refit, from top to bottom: read, score, fit, compare, store."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO, ClassVar, Self

import numpy as np
import pydantic
from pydantic_core import to_jsonable_python

from calibration_store.errors import Conflict
from calibration_store.recipe import KindName, Recipe
from calibration_store.records import Completion, Entry, FitNotes
from calibration_store.store import Store
from calibration_store.version import Model, Rows, Version

from ...calibration.comparison import BrierComparison, estimate_auc
from ...calibration.evidence import Flags, Hashes, row_key, twins
from ...calibration.figures import Report
from ...calibration.report import out_of_fold_report
from ...errors import CannotAppend, InvalidRequest, UnknownVersion
from ...kinds import check_default, kind_for, kind_of
from ...labelled.batch import LabelledBatch
from ..options import RefitOptions
from ..scoring.outages import outlasting
from ..scoring.probes import Probes
from ..scoring.scorer import Progress, Scorer
from ..versions.calibration import Calibration, Listing, Refused, calibrator_of, servable
from ..versions.catalogue import why_inactive
from ..versions.live import LiveCalibrations
from .activation import ActivationFacts, decide_activation
from .candidate import Candidate, appended, can_join, fitted
from .comparison import compare_with_active
from .learning import Plan, beats_listing, brief_recipe, in_one_wording, remembered
from .reasons import Reason, describe_reasons, make_reason
from .rows import (
    Tally,
    as_posed,
    checked_batch,
    chosen_recipe,
    has_score,
    identities,
    without_refused,
)
from .scored import Featured, Scored, score_batch
from .sentence_labels import label_keys, with_marks_of

REMINDER = (
    "These probabilities hold only if the labelled rows are a random sample of the questions "
    "that you will ask: not balanced by class, and not picked from the unsure answers."
)
_OF_PICKED_ROWS = (
    "These rows count as picked: they train the head, and only the earlier random sample "
    "calibrates, certifies and is reported on. If they are a random sample too, or every row "
    "that was answered, append them again with picked=false."
)
_UNUSED = " So the picked rows, which can only teach a head, change no answer."
_ALREADY_ACTIVE = make_reason("already_active", "This is the version that was already active.")
_MAX_LOADED_VERSIONS = 5


@pydantic.dataclasses.dataclass(frozen=True)
class LeftOut:
    """A newer, inactive version that passed the checks, with rows that this append lacks."""

    version: int
    rows: int

    def in_words(self, name: str) -> str:
        return (
            f"An append adds to the active version, so this leaves out {self.rows:,} rows of "
            f"version {self.version}, which is not active. To keep them, append their file again, "
            f"or activate version {self.version} of {name!r} and then append this one again."
        )


@pydantic.dataclasses.dataclass(frozen=True)
class Comparison:
    """`activate` is whether the checks advise it, whatever was asked for.

    `auc` is the report's. For choices, chance is judged by `one_vs_rest_auc`, and
    `auc_lower_bound` is then the bound on that.
    """

    activate: bool
    reason: str
    auc: float | None
    one_vs_rest_auc: float | None
    auc_lower_bound: float
    brier: BrierComparison | None


@pydantic.dataclasses.dataclass(frozen=True, kw_only=True)
class RefitResult(Tally):
    name: str
    version: int
    id: str
    activated: bool
    reason: str = pydantic.Field(description="`reasons`, in words.")
    reasons: list[Reason]
    picked: int = pydantic.Field(description="Those of `rows` that only teach the head.")
    relabelled: int
    left_out: list[LeftOut]
    kind: KindName
    choices: list[str] = pydantic.Field(description="The fixed set of choices, if there is one.")
    learned: bool = pydantic.Field(description="Whether the version has a head.")
    learning: str = pydantic.Field(description="Why it has one or none, in words.")
    comparison: Comparison
    reminder: str
    report: Report


@dataclass(frozen=True, slots=True)
class Refit:
    """A refit whose every row is valid. Nothing changes until the last step of `run`."""

    action: ClassVar[str] = "refit"
    scorer: Scorer
    probes: Probes
    live: LiveCalibrations
    name: str
    options: RefitOptions
    batch: LabelledBatch
    recipe: Recipe
    generation: int
    active: Calibration | Refused | None
    """When this began."""

    earlier_fits: list[Calibration]
    """Stored versions of exactly these texts. Scoring them again would change the last digits."""

    @classmethod
    async def read(
        cls,
        scorer: Scorer,
        probes: Probes,
        live: LiveCalibrations,
        name: str,
        options: RefitOptions,
        file: BinaryIO,
    ) -> Self:
        """Settle the recipe and check every row, while the caller still waits."""
        if options.picked == "true" and not options.append:
            raise InvalidRequest(
                "Picked rows cannot calibrate. Fit a random sample, and then `append` these."
            )
        await live.check_writable()
        await live.recheck(name)
        activation, active = await live.standing(name)
        held = active.recipe if active else None
        kind = options.wanted_kind or kind_for(name, held)
        check_default(name, kind)
        default = scorer.engine.default_recipe(kind)
        recipe = chosen_recipe(options, _inherited(active, default, options.append))
        if options.append:
            for latest in live.snapshot.stored.inactive([]):
                if latest.name == name and (active is None or active.listing.bundled):
                    raise CannotAppend(f"There is nothing to append to. {why_inactive(latest)}")
            onto = _appendable(name, active, recipe, options)
            batch = await checked_batch(file, options, recipe, scorer, onto.version, whole=False)
            batch = await asyncio.to_thread(as_posed, batch, onto)
            if onto.version.learns:
                batch = await asyncio.to_thread(in_one_wording, batch)
        else:
            # A detector knows only the default prompt. That gets the newest, whatever was active.
            usual = (recipe.prompt, recipe.answers) == (default.prompt, default.answers)
            recipe = replace(recipe, detector=default.detector if usual else "")
            shared, unnamed = kind_of(recipe).shared_recipe, options.answer_words is None
            recipe = await probes.as_spoken(shared, respell=unnamed)
            batch = await checked_batch(file, options, recipe, scorer)
            recipe = kind_of(recipe).with_choices(batch.choices)
            if options.learn == "auto" and recipe.answers:
                batch = await asyncio.to_thread(in_one_wording, batch)
        earlier = [] if options.append else await _find_earlier_fits(live, name, batch)
        state = activation.generation, active, earlier
        return cls(scorer, probes, live, name, options, batch, recipe, *state)

    @property
    def picked(self) -> bool:
        return self.batch.picked if self.options.picked == "auto" else self.options.picked == "true"

    @property
    def base(self) -> Calibration | None:
        """The version whose scores are reused: one of the same texts, or else the active one."""
        same_recipe = (fit for fit in self.earlier_fits if fit.recipe == self.recipe)
        return next(same_recipe, None) or _scored_alike(self.active, self.recipe)

    async def run(self, progress: Progress, job_id: str | None = None) -> RefitResult:
        """Many choices are first tried without listing them, which is several times as fast."""
        free = self.options.learn == "auto" and not (self.options.append or self.options.prompt)
        if free and (recipe := brief_recipe(self.recipe, self.batch)):
            brief, scored, plan = await replace(self, recipe=recipe)._score(progress)
            new = await brief._fit(scored, plan, None)
            if await beats_listing(new.version, brief.batch, self.recipe, self.scorer, progress):
                return await brief._commit(scored, plan, new, progress, job_id)
        refit, scored, plan = await self._score(progress)
        return await refit._commit(scored, plan, None, progress, job_id)

    async def _score(self, progress: Progress) -> tuple[Self, Scored, Plan]:
        """First is this refit without the rows that the engine refuses."""
        base, append, recipe = self.base, self.options.append, self.recipe
        learns = (
            base.version.learns
            if base and append
            else self.options.learn == "auto" and bool(recipe.answers)
        )
        known = await outlasting(lambda: self._stored(base)) if base else None
        async with self.probes.steady(recipe):
            plan = await Plan.of(learns, recipe, base, known if append else None, self.probes)
            asked = self.batch, recipe, known, append, tuple(plan.probes)
            scored = await score_batch(*asked, self.scorer, progress)
        if (kept := has_score(scored.rows)).all():
            return self, scored, plan
        batch = await asyncio.to_thread(without_refused, self.batch, kept, whole=not append)
        return replace(self, batch=batch), await asyncio.to_thread(scored.take, kept), plan

    async def _stored(self, calibration: Calibration) -> Featured:
        version = calibration.version
        arrays = await self.live.row_features(calibration.listing) if version.learns else None
        return await asyncio.to_thread(Featured.stored, version.rows, arrays)

    async def _commit(
        self,
        scored: Scored,
        plan: Plan,
        fit: Candidate | None,
        progress: Progress,
        job_id: str | None,
    ) -> RefitResult:
        async def attempt() -> RefitResult:
            while True:
                with suppress(Conflict):
                    return await self._fit_compare_store(scored, plan, fit, progress, job_id)

        return await outlasting(attempt)

    async def _fit_compare_store(
        self,
        scored: Scored,
        plan: Plan,
        fit: Candidate | None,
        progress: Progress,
        job_id: str | None,
    ) -> RefitResult:
        """Optimistic: it builds on what is active now, and the store refuses it if that changes."""
        activation, active = await self.live.standing(self.name)
        alike = _scored_alike(active, self.recipe)
        if alike and not await asyncio.to_thread(can_join, scored, alike):
            alike = None
        onto = (alike or self.base) if self.options.append else None

        later = await self._later_than(onto) if onto else []

        candidate = fit or await self._fit(scored, plan, onto)
        looks = max(self.options.looks, onto.version.looks if onto else 1)
        version = replace(candidate.version, looks=looks)
        calibrator = await asyncio.to_thread(calibrator_of, version)
        report = await asyncio.to_thread(out_of_fold_report, calibrator)
        questions = await asyncio.to_thread(remembered, calibrator.evidence, self.batch, onto)
        source = self.options.source or (onto.version.source if onto else None)
        version = replace(version, questions=questions, source=source)

        candidate, texts = replace(candidate, version=version), None if onto else self.batch
        against_active = await compare_with_active(
            candidate, calibrator, active, texts, self.scorer, progress
        )
        auc, auc_margin = await asyncio.to_thread(estimate_auc, calibrator.evidence)
        facts = ActivationFacts(
            requested=self.options.activate,
            is_superseded=activation.by_hand > self.generation or bool(onto and not alike),
            comparison=against_active,
            rare_labels=[rare for rare in self.batch.rare_labels if not self._serves(rare.label)],
            has_random_sample=onto is not None or not self.picked,
            auc=auc,
            auc_lower_bound=max(auc - auc_margin, 0.0),
            context_count=report.contexts - report.near_copies,
            brier_metric=calibrator.evidence.loss_name,
        )
        decision = decide_activation(facts)
        comparison = Comparison(
            decision.passed,
            describe_reasons(decision.check_reasons),
            report.auc,
            auc if kind_of(self.recipe).has_choices else None,
            facts.auc_lower_bound,
            against_active.brier,
        )
        left_out = await asyncio.to_thread(_left_out, later, version, scored)
        omissions = [
            make_reason("rows_left_out", lost.in_words(self.name), **vars(lost))
            for lost in left_out
        ]

        repeated, relabelled = (
            await asyncio.to_thread(_overlap, scored, onto.version) if onto else (0, 0)
        )
        duplicates = self.batch.duplicates + repeated
        counts = replace(Tally.of(self.batch), rows=len(version.rows), duplicates=duplicates)
        picked = int(np.sum(~version.rows.random))
        apart = self.picked and onto is not None
        unused = apart and not (candidate.taught and version.heads)

        def result(entry: Entry) -> RefitResult:
            is_unchanged = entry.active and not decision.activate
            reasons = [_ALREADY_ACTIVE] if is_unchanged else decision.reasons + omissions
            return RefitResult(
                **vars(counts),
                name=entry.name,
                version=entry.number,
                id=entry.id,
                activated=entry.active,
                reason=describe_reasons(reasons),
                reasons=reasons,
                picked=picked,
                relabelled=relabelled,
                left_out=left_out,
                kind=self.recipe.kind,
                choices=list(kind_of(self.recipe).choices),
                learned=entry.learned,
                learning=plan.outcome(candidate, calibrator) + (_UNUSED if unused else ""),
                comparison=comparison,
                reminder=_OF_PICKED_ROWS if apart else REMINDER,
                report=report,
            )

        job = Completion(job_id, lambda new: to_jsonable_python(result(new))) if job_id else None
        held_back = None if decision.activate else describe_reasons(decision.reasons)
        figures = report.accuracy, report.coverage, report.sure_error
        notes = FitNotes(comparison.activate, comparison.reason, *figures, self.batch.columns)
        add_version = partial(
            Store.add,
            name=self.name,
            version=version,
            activate=decision.activate,
            generation=activation.generation,
            job=job,
            features=candidate.kept_features(),
            held_back=held_back,
            fit=notes,
        )
        return result(await self.live.write(add_version))

    async def _later_than(self, onto: Calibration) -> list[tuple[Listing, Version]]:
        try:
            return await self.live.later_versions(onto.listing, _MAX_LOADED_VERSIONS)
        except UnknownVersion:
            raise CannotAppend(
                f"{self.name!r} was deleted while these rows were scored, and nothing was stored. "
                "Fit it again without `append`."
            ) from None

    async def _fit(self, scored: Scored, plan: Plan, onto: Calibration | None) -> Candidate:
        if onto:
            stored = await self._stored(onto)
            return await asyncio.to_thread(appended, scored, onto, stored, plan.probes, self.picked)
        # Old logits keep their old probes, or small changes to the model could add up unseen.
        if (base := self.base) and scored.reused:
            outline = replace(base.version, learn=self.options.learn)
        else:
            engine, probes = self.scorer.engine, await self.probes.logits(self.recipe)
            model = Model(engine.model, engine.revision, engine.answer_tokens(self.recipe))
            outline = Version(
                self.recipe, model, probes, scored.rows, None, learn=self.options.learn
            )
        return await asyncio.to_thread(fitted, scored, outline, plan.probes)

    def _serves(self, label: str) -> bool:
        """Whether `label` is a choice of the active version, and so no typo."""
        return bool(self.active and self.active.recipe and label in self.active.recipe.answers)


async def _find_earlier_fits(
    live: LiveCalibrations, name: str, batch: LabelledBatch
) -> list[Calibration]:
    stored = await live.load_by_row_count(name, len(batch.rows), _MAX_LOADED_VERSIONS)

    def has_same_texts(fit: Calibration) -> bool:
        return {row.question.hash for row in batch.rows} == set(fit.version.rows.hashes.tolist())

    return await asyncio.to_thread(list, filter(has_same_texts, stored))


def _left_out(later: list[tuple[Listing, Version]], new: Version, added: Scored) -> list[LeftOut]:
    """A corrected label counts too, unless the `added` rows have a newer one."""

    def labelled(rows: Rows) -> Hashes:
        return row_key(identities(rows), label_keys(rows))

    def lost(rows: Rows) -> Flags:
        kept = np.isin(labelled(rows), labelled(new.rows))
        return ~kept & ~np.isin(identities(rows), identities(added.rows))

    counts = ((one.version, lost(of.rows).sum()) for one, of in later)
    return [LeftOut(number, int(count)) for number, count in counts if count]


def _overlap(scored: Scored, onto: Version) -> tuple[int, int]:
    """How many of the rows it already has: with the same label, and with another."""
    found, places = twins(identities(scored.rows), identities(onto.rows))
    own = label_keys(with_marks_of(scored.rows, onto.rows))
    same = int(np.sum(own[found] == label_keys(onto.rows)[places]))
    return same, len(places) - same


def _inherited(active: Calibration | Refused | None, default: Recipe, append: bool) -> Recipe:
    """A prompt and words carry over only between versions that are scored the same way."""
    if not (active and active.version) or active.listing.bundled:
        return default
    own = active.version.recipe
    if (own.kind, own.score) != (default.kind, default.score):
        return default
    # Whether to list the choices is decided anew for new rows.
    if active.version.heads and not append:
        own = kind_of(own).in_full
    own = replace(own, votes=default.votes, request_fields=default.request_fields)
    if append:
        return own
    return replace(own, method=default.method, context_budget=default.context_budget)


def _scored_alike(active: Calibration | Refused | None, recipe: Recipe) -> Calibration | None:
    if isinstance(active, Calibration) and not active.listing.bundled and active.recipe == recipe:
        return active
    return None


def _appendable(
    name: str, active: Calibration | Refused | None, recipe: Recipe, options: RefitOptions
) -> Calibration:
    if active is None or active.listing.bundled:
        raise CannotAppend(
            f"{name!r} has no active version of your own to add to. Fit one without `append`."
        )
    if (onto := servable(active)).recipe != recipe:
        raise CannotAppend(
            f"The active version of {name!r} was scored with another kind, prompt, words or "
            "--votes. Leave those options out, or fit all of your rows again without `append`."
        )
    if options.learn == "never" and onto.version.learns:
        raise CannotAppend(
            f"The active version of {name!r} learns from its labels, and an append keeps that. "
            "Leave out `learn`, or fit all of your rows again without `append`."
        )
    return onto
