"""Any shipped model with random weights and random inputs, built without a download or a dataset."""

import json
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from orchestrator.settings.catalog import load_recipes
from trials.cells.cell import Feature
from trials.cells.settings import Task
from trials.data.corpus import Corpus
from trials.data.post import POLARITIES, Aspect, Post
from trials.features.cache import FeatureCache, Values
from trials.modeling.examples import Posts
from trials.modeling.model import Model
from trials.modeling.setup import Setup
from trials.plugins.registry import Registry

WORDS = [f"w{n}" for n in range(500)]
SPECIAL_TOKENS = {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]", "eos": "</s>"}
TEXT = {"text": " ".join(WORDS[:14])}


def create_random_tweets(count: int) -> list[Post]:
    """Create `count` random posts.

    A post has 8 to 40 words of one piece each, which is about a tweet's length in pieces.
    """
    rng = Random(0)
    posts = []
    for n in range(count):
        words = tuple(rng.choices(WORDS, k=rng.randint(8, 40)))
        starts = sorted(rng.sample(range(0, len(words) - 1, 2), rng.randint(1, 2)))
        posts.append(Post(words, f"{n}.jpg", tuple(Aspect(s, s + 1, rng.choice(POLARITIES)) for s in starts)))
    return posts


def create_random_posts(model: str, count: int, full_size: bool, directory: Path) -> Posts:
    """Create `count` random posts, and cache in `directory` random values of the features that `model` reads."""
    posts = create_random_tweets(count)
    names = [need.replace("regions100", "regions") for need in load_recipes()[model].needs]
    features = {name: Feature(extractor=name, reads=("words",), id=str(full_size)) for name in names}
    source = Posts(posts, features, Corpus({"train": posts}), FeatureCache(directory))
    for name, feature in features.items():
        for post in posts:
            entry = source.cache.get_entry(feature, post, source.corpus)
            if not entry.is_whole():
                entry.write(_create_random_values(name, len(post.words), full_size))
    return source


def _create_random_values(name: str, word_count: int, full_size: bool) -> Values:
    rng = np.random.default_rng(word_count)
    width = 2048 if full_size else 64
    side = 224 if full_size else 64
    shapes = {"grid": (49, width), "regions": (100, width), "patches": (257, 1408) if full_size else (9, 64)}
    shapes |= {"vectors": (word_count, 100), "objects": (4, 100)}
    if name in shapes:
        return {name: rng.random(shapes[name], np.float32).astype(np.float16)}
    if name == "pixels":
        return {name: rng.integers(0, 256, (3, side, side), np.uint8)}
    if name == "parse":
        return {"heads": rng.integers(0, word_count, word_count)}
    return {"embedding": rng.random(512, np.float32)} if name.startswith("clip") else dict(TEXT)


def create_random_model(name: str, task: Task, posts: Posts, full_size: bool, directory: Path) -> Model:
    """Build the model `name` with random weights. Its networks' configurations are written to `directory`."""
    recipe = load_recipes()[name]
    options = dict(recipe.options)
    if "layers" in options and not full_size:
        options["layers"] = 1
    network_directories = {}
    for key in recipe.networks.keys() & options.keys():
        network_directory = directory / f"{options[key].replace('/', '-')}-{full_size}"
        network_directories[options[key]] = network_directory
        if not network_directory.exists():
            write_network_config(key, options[key], full_size, network_directory)
    setup = Setup(
        task, posts.get_feature_shapes(), WORDS, [], network_directories, pretrained=False, revision=recipe.revision
    )
    return Registry().load_model_class(recipe.architecture)(setup, **options)


def write_network_config(key: str, name: str, full_size: bool, directory: Path) -> None:
    """Write the configuration and any tokenizer of the network `name`, which the option `key` holds."""
    directory.mkdir(parents=True)
    if key == "backbone":
        kind = name.partition("/")[2].partition(".")[0] if full_size else "resnet10t"
        (directory / "config.json").write_text(json.dumps({"architecture": kind, "pretrained_cfg": {}}))
        return
    _create_config(key, name, full_size).save_pretrained(directory)
    vocabulary = {word: index for index, word in enumerate([*SPECIAL_TOKENS.values(), *POLARITIES, *WORDS])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    special_tokens = {f"{role}_token": token for role, token in SPECIAL_TOKENS.items()}
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special_tokens).save_pretrained(directory)


def _create_config(key: str, name: str, full_size: bool) -> Any:
    """The sizes are those of the recipes' networks. Every encoder, and the Q-Former, has a BERT's."""
    width, layer_count = (1024, 24) if "large" in name else (768, 12)
    if not full_size:
        width = 64
        layer_count = 1
    head_count = width // 64
    vocabulary_options = {} if full_size else {"vocab_size": 600}
    if key == "t5":
        sizes = {"d_model": width, "d_ff": 8 * width // 3, "num_layers": layer_count, "num_heads": head_count}
        return transformers.T5Config(
            feed_forward_proj="gated-gelu", decoder_start_token_id=0, **sizes, **vocabulary_options
        )
    if key == "bart":
        sizes = {f"{side}_ffn_dim": 4 * width for side in ("encoder", "decoder")}
        sizes |= {f"{side}_attention_heads": head_count for side in ("encoder", "decoder")}
        return transformers.BartConfig(
            d_model=width, attention_dropout=0.1, activation_dropout=0.1, **sizes, **vocabulary_options
        )
    sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_attention_heads": head_count}
    return transformers.BertConfig(num_hidden_layers=layer_count, **sizes, **vocabulary_options)
