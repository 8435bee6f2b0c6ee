"""Resolves a noise metric to its source: imported scores, CLIP or ViLBERT, or a plug-in's function."""

from pathlib import Path

from orchestrator.planning.features import IMAGE, WORDS, resolve_clip, resolve_detector
from orchestrator.planning.resolution import Findings, ResolutionContext, Resolved, record_departure, record_settings
from trials.cells.cell import NoiseSource
from trials.data.dataset import require_path
from trials.features.catalog import IMPORTED, METRIC, make_feature
from trials.plugins.registry import SHIPPED_METRICS, Registry

VILBERT_TOKENIZER = "google-bert/bert-base-uncased"
READS_BY_TERMS = {"text": WORDS, "phrases": WORDS, "aspects": (*WORDS, "aspects")}
"""What a feature reads of a post, by the terms that it embeds."""


def resolve_noise(
    context: ResolutionContext, metric: str, registry: Registry, clip_only: bool = False
) -> Resolved[NoiseSource]:
    """Resolve `metric`. With `clip_only`, a shipped metric takes neither imported scores nor ViLBERT."""
    if metric not in SHIPPED_METRICS:
        feature = make_feature(METRIC, WORDS + IMAGE, plugin=registry.get_metric(metric).revision, name=metric)
        return Resolved(NoiseSource(scores=feature))
    if clip_only:
        return _resolve_clip_noise(context, metric)
    uses_vilbert = context.features.noise == "vilbert"
    kind = f"{'vilbert_noise' if uses_vilbert else 'noise'}.{metric}"
    may_import = context.dataset.has(kind) and context.data.images and not context.data.swapped
    findings = record_settings("noise", "fine_detector") if may_import else record_settings("noise")
    if may_import and not context.features.fine_detector:
        findings += record_departure("stand_in", "noise", "Noise scores are imported, not computed")
        return Resolved(NoiseSource(scores=make_feature(IMPORTED, (kind,))), findings)
    computed = _resolve_vilbert_noise(context, metric) if uses_vilbert else _resolve_clip_noise(context, metric)
    return Resolved(computed.value, findings + computed.findings)


def _resolve_clip_noise(context: ResolutionContext, metric: str) -> Resolved[NoiseSource]:
    if metric == "coarse":
        text = resolve_clip(context, "clip_text", WORDS, of="text")
        image = resolve_clip(context, "clip_image", IMAGE)
        return Resolved(NoiseSource(text=text.value, image=image.value), text.findings + image.findings)
    terms = _resolve_fine_terms(context)
    detector = resolve_detector(context, context.features.fine_detector)
    text = resolve_clip(context, "clip_text", READS_BY_TERMS[terms.value], of=terms.value)
    image = resolve_clip(context, "clip_crops", IMAGE, detector.value)
    findings = terms.findings + record_settings("fine_detector") + detector.findings + text.findings + image.findings
    return Resolved(NoiseSource(text=text.value, image=image.value), findings)


def _resolve_vilbert_noise(context: ResolutionContext, metric: str) -> Resolved[NoiseSource]:
    checkpoint = context.features.vilbert_checkpoint
    if checkpoint is None:
        reason = (
            "ViLBERT needs the weights that github.com/jiasenlu/vilbert_beta links. Key: features.vilbert_checkpoint"
        )
        return Resolved(NoiseSource(), Findings(skip_reason=reason))
    if not context.dataset.has("boxes"):
        reason = f"ViLBERT needs VLP-MABSA's regions with their _box directory. Key: {context.dataset.key}.regions"
        return Resolved(NoiseSource(), Findings(skip_reason=reason))
    terms = Resolved("text") if metric == "coarse" else _resolve_fine_terms(context)
    pooling = "M2DF does not say how it pools ViLBERT's states, so we compare its two poolers'"
    findings = terms.findings + record_departure("method", "features.noise", pooling)
    reads = (*READS_BY_TERMS[terms.value], *IMAGE, "regions", "boxes")
    path = str(require_path(Path(checkpoint)))
    cosine = make_feature("vilbert", reads, checkpoint=path, weights=VILBERT_TOKENIZER, of=terms.value)
    return Resolved(NoiseSource(cosine=cosine), findings + record_settings("vilbert_checkpoint"))


def _resolve_fine_terms(context: ResolutionContext) -> Resolved[str]:
    """Resolve what fine noise embeds of a post. A cell computes it for its training posts only."""
    if context.task == "masc":
        return Resolved("aspects")
    findings = record_settings("fine_terms")
    if context.features.fine_terms == "phrases":
        chunker = "Noun phrases come from TextBlob's chunker instead of the Stanford parser"
        findings += record_departure("stand_in", "features.fine_terms", chunker)
    return Resolved(context.features.fine_terms, findings)
