"""Captions for images that come without any."""

from collections import Counter

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from trials.features.cache import Values
from trials.features.extractor import Extractor, Item
from trials.features.objects import read_object_names
from trials.networks import hub
from trials.networks.pretrained import load_network

PROMPT_MESSAGES = [
    {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Describe the image briefly."}]}
]


class Captioner(Extractor):
    """Captions each image with a vision-language chat model, decoded greedily."""

    side = 512

    def __init__(self, device: torch.device, weights: str) -> None:
        self.processor = AutoProcessor.from_pretrained(hub.fetch(weights), do_image_splitting=False)
        self.network = load_network(AutoModelForImageTextToText, weights).to(device)
        self.device = device

    def __call__(self, items: list[Item]) -> list[Values]:
        prompt = self.processor.apply_chat_template(PROMPT_MESSAGES, add_generation_prompt=True)
        inputs = self.processor(
            text=[prompt] * len(items), images=[[item.image] for item in items], return_tensors="pt"
        )
        output_ids = self.network.generate(**inputs.to(self.device), max_new_tokens=24, do_sample=False)
        texts = self.processor.batch_decode(output_ids[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        return [{"text": text.strip()} for text in texts]


class ObjectList(Extractor):
    """Captions each image with the names and counts of its detected objects."""

    side = 8  # the image is opened only to learn whether it is readable

    def __call__(self, items: list[Item]) -> list[Values]:
        object_lists = [
            ", ".join(f"{count} {name}" for name, count in Counter(read_object_names(item.after)).items())
            for item in items
        ]
        return [{"text": f"A picture of {objects}." if objects else "A picture."} for objects in object_lists]
