"""A zero-shot baseline: Flan-T5 answers a question about the aspect, and nothing is trained."""

import torch
from transformers import AutoModelForSeq2SeqLM

import mabsa


@mabsa.model("zero-shot-t5", tasks=["masc"], options={"t5": "google/flan-t5-base"}, train={"epochs": 0})
class ZeroShotT5(mabsa.Classifier):
    def __init__(self, setup, t5):
        super().__init__(setup)
        self.network = setup.load_network(AutoModelForSeq2SeqLM, t5)
        self.tokenizer = setup.load_tokenizer(t5)
        self.label_ids = [self.tokenizer.encode(word)[0] for word in ("negative", "neutral", "positive")]

    def inputs(self, example):
        question = f"Is the sentiment towards {example.term} negative, neutral or positive?"
        return dict(self.tokenizer(f"{example.post.text}\n{question}"))

    def forward(self, batch):
        start_ids = torch.full_like(batch["input_ids"][:, :1], self.tokenizer.pad_token_id)
        output = self.network(batch["input_ids"], batch["attention_mask"], decoder_input_ids=start_ids)
        return output.logits[:, 0, self.label_ids]
