"""Face text in FITE's form, from the detector's people and the expressions that CLIP sees in them."""

from trials.features.cache import Values
from trials.features.clip import ClipExtractor
from trials.features.extractor import Item
from trials.features.objects import crop_objects

EXPRESSIONS = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")


class Faces(ClipExtractor):
    """Describes the expression of each detected person, and names the person by the best-matching aspect."""

    side = 448

    def __call__(self, items: list[Item]) -> list[Values]:
        prompts = self.clip.embed_texts([f"a photo of a person with a {name} expression" for name in EXPRESSIONS])
        people = [crop_objects(item.image, item.after, "person") for item in items]
        # Each image with people goes first in its group, for matching aspects to them.
        groups = [[item.image, *crops] if crops else [] for item, crops in zip(items, people)]
        images = [image for group in groups for image in group]
        group_embeddings = (self.clip.embed_images(images) if images else prompts[:0]).split(list(map(len, groups)))
        results: list[Values] = []
        for item, vectors in zip(items, group_embeddings):
            expressions = [f"with a {EXPRESSIONS[n]} expression" for n in (vectors[1:] @ prompts.T).argmax(1).tolist()]
            subjects = ["a person"] * len(expressions)
            aspects = item.content.get("aspects")
            if expressions and aspects:
                texts = self.clip.embed_texts(
                    [f"{aspect}, a person {expression}" for aspect in aspects for expression in expressions]
                )
                similarities, face_indices = (texts @ vectors[0]).view(len(aspects), -1).max(1)
                for n in similarities.argsort().tolist():  # the best aspect of a face is written last
                    subjects[face_indices[n]] = aspects[n]
            description = "".join(f"{subject} {expression}. " for subject, expression in zip(subjects, expressions))
            results.append({"text": f"There are {len(expressions)} people in the picture. {description}"})
        return results
