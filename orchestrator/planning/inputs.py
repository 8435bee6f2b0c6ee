"""Resolves all inputs of a cell, and checks that the dataset has the files that they read."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from orchestrator.planning.datasets import Dataset
from orchestrator.planning.features import FEATURE_NAMES, FETCH_HINT, RESOLVERS
from orchestrator.planning.noise import resolve_noise
from orchestrator.planning.resolution import Findings, ResolutionContext, Resolved, record_departure
from orchestrator.settings.schema import Fallback, Recipe
from trials.cells.cell import Feature, NoiseSource
from trials.curriculum.strategies import create_strategy
from trials.data.dataset import SPLITS
from trials.data.views import get_imported_draw_name
from trials.errors import create_unknown_name_error
from trials.plugins.registry import Registry

POST_FIELDS = ("words", "aspects")
"""A feature reads these from the post itself, and any other kind from the dataset's files."""

EXTRA_FALLBACKS = {
    "relations": Fallback(
        need="The text-image relation corpus: github.com/danielpreotiuc/text-image-relationship has only tweet ids and "
        "labels, so add each tweet's text in a column `tweet`, and save its image as T<tweet_id>.jpg. "
        "Keys: extras.relations.path (the CSV) and extras.relations.images",
        stand_in="No text-image relation corpus: the relation module learns from the task alone",
    ),
    "matching": Fallback(
        need="ITM's matching labels: `mabsa data fetch twitter2017` stores them as itm_matching.pkl. "
        "Keys: extras.matching.path, and extras.matching.regions100 or .images",
        stand_in="No matching labels, so ITM learns from the task alone",
    ),
    "rotations": Fallback(
        need="Images for UP-MPF's pre-training: COCO 2014, from cocodataset.org. Key: extras.rotations.images",
        stand_in="Pre-trained on the training split's images instead of COCO",
    ),
}


@dataclass(frozen=True)
class ResolvedInputs:
    """What a cell's model and strategy read."""

    features: dict[str, Feature] = field(default_factory=dict)
    noise: dict[str, NoiseSource] = field(default_factory=dict)
    extras: dict[str, Dataset] = field(default_factory=dict)
    findings: Findings = field(default_factory=Findings)


def resolve_inputs(
    context: ResolutionContext, recipe: Recipe, available_extras: dict[str, Dataset], registry: Registry
) -> ResolvedInputs:
    """Resolve the extra corpus, the files and the features of `recipe`, and the noise of the configured strategy."""
    extras = _resolve_extras(context, recipe, available_extras)
    context = replace(context, extras=extras.value)
    features = _resolve_features(context, recipe)
    metrics = create_strategy(context.configuration.settings.values["strategy"], registry).metrics
    noise = resolve_metrics(context, metrics, registry)
    findings = extras.findings + _check_required_files(context, recipe) + check_few_shot_draws(context)
    return ResolvedInputs(features.value, noise.value, extras.value, findings + features.findings + noise.findings)


def resolve_metrics(
    context: ResolutionContext, metrics: Iterable[str], registry: Registry, for_all_splits: bool = False
) -> Resolved[dict[str, NoiseSource]]:
    """Resolve `metrics` for the training posts, or `for_all_splits`, which imported scores do not cover."""
    splits = [] if for_all_splits else _list_splits_in_use(context)[:1]
    sources = {}
    findings = Findings()
    for metric in metrics:
        if not context.data.images:
            findings += Findings(skip_reason="a curriculum orders posts by their images, and data.images is false")
        source = resolve_noise(context, metric, registry, clip_only=for_all_splits)
        sources[metric] = source.value
        findings += source.findings
        for feature in source.value.list_features():
            findings += _check_sources(context, feature, context.dataset, splits)
    return Resolved(sources, findings)


def check_few_shot_draws(context: ResolutionContext) -> Findings:
    """Report how the few-shot examples, if there are any, differ from the published ones."""
    findings = Findings()
    if not context.data.shots:
        return findings
    if not all(map(context.dataset.has_split, _get_draw_names(context).values())):
        description = "The few-shot examples are drawn at random, and are not the published draws"
        findings += record_departure("data", "fewshot", description)
    if context.dataset.benchmark:
        description = "The few-shot draws are balanced, whereas A²II's follow the label distribution"
        findings += record_departure("data", "fewshot", description)
    return findings


def _resolve_extras(
    context: ResolutionContext, recipe: Recipe, available: dict[str, Dataset]
) -> Resolved[dict[str, Dataset]]:
    role = recipe.extra
    if role is None or not recipe.is_enabled(role, context.configuration.options):
        return Resolved({})
    if role in available:
        return Resolved({role: available[role]})
    fallback = EXTRA_FALLBACKS[role]
    extras: dict[str, Dataset] = {role: context.dataset} if role == "rotations" else {}
    return Resolved(extras, context.record_fallback(f"extras.{role}", fallback.need, fallback.stand_in))


def _check_required_files(context: ResolutionContext, recipe: Recipe) -> Findings:
    findings = Findings()
    for option, fallback in recipe.files.items():
        if context.configuration.options[option] is None:
            findings += context.record_fallback(option, fallback.need, fallback.stand_in)
    return findings


def _resolve_features(context: ResolutionContext, recipe: Recipe) -> Resolved[dict[str, Feature]]:
    features = {}
    findings = Findings()
    for need in recipe.needs:
        if need not in RESOLVERS:
            raise create_unknown_name_error("need", need, RESOLVERS)
        if not recipe.is_enabled(need, context.configuration.options):
            continue
        feature, feature_findings = RESOLVERS[need](context)
        if feature is None:
            continue
        features[FEATURE_NAMES.get(need, need)] = feature
        findings += feature_findings + _check_sources(context, feature, context.dataset, _list_splits_in_use(context))
        for extra in context.extras.values():
            findings += _check_sources(context, feature, extra, ["train"])
    return Resolved(features, findings)


def _check_sources(context: ResolutionContext, feature: Feature, dataset: Dataset, splits: list[str]) -> Findings:
    """Check the files that `feature` reads in `splits`, or without any, in the dataset as a whole."""
    kinds = tuple(kind for kind in feature.reads if kind not in POST_FIELDS) if context.data.images else ()
    findings = Findings(sources=kinds)
    for kind in kinds:
        if not dataset.has(kind):
            need = f"The images of {dataset.name}: {FETCH_HINT}. Key: {dataset.key}.images"
            findings += context.record_skip(need, f"it needs images, and {dataset.name} has none")
        elif dataset.corpus and splits:
            findings += _check_coverage(dataset, kind, splits)
        elif dataset.corpus:
            dataset.audit.require_coverage(kind, dataset.get_source_path(kind))
    return findings


def _check_coverage(dataset: Dataset, kind: str, splits: list[str]) -> Findings:
    gaps = (dataset.audit.find_gap(kind, split, dataset.get_source_path(kind)) for split in splits)
    findings = Findings(departures=tuple(filter(None, gaps)))
    if kind == "image" and dataset.splits_with_other_images:
        split_names = ", ".join(dataset.splits_with_other_images)
        findings += record_departure(
            "data", kind, f"The images are not the published files, in the splits {split_names}"
        )
    return findings


def _get_draw_names(context: ResolutionContext) -> dict[str, str]:
    """Map each split that a few-shot cell draws from to the name of its imported draw."""
    splits = ("train",) if context.data.full_dev else ("train", "dev")
    return {split: get_imported_draw_name(split, context.data) for split in splits}


def _list_splits_in_use(context: ResolutionContext) -> list[str]:
    """List the splits that give the cell's train, dev and test posts. An imported draw replaces its split."""
    dataset = context.dataset
    draws = {split: name for split, name in _get_draw_names(context).items() if dataset.has_split(name)}
    return [draws.get(split, split) for split in SPLITS if dataset.corpus is None or dataset.has_split(split)]
