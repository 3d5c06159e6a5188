"""Data that took no part in developing `auto`, for the `held-out-*` studies.

`python development/held_out.py clothes FOLDER OUT` takes Fashion-MNIST's training files (Xiao et al. 2017).
`python development/held_out.py languages FOLDER OUT` takes the Universal Dependency Treebanks 2.0 (McDonald et al.
2013), and needs the package `transformers`.
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageChops, ImageDraw, ImageFilter
from sklearn.linear_model import LogisticRegression

IMAGES = 2500
LANGUAGES = ["de", "sv", "fr", "es", "id", "ja", "ko"]  # The model learns the first.
TAGS = [".", "ADJ", "ADP", "ADV", "CONJ", "DET", "NOUN", "NUM", "PRON", "PRT", "VERB", "X"]
ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SENTENCES, WORDS = 1500, 3  # Of each language, and of each sentence.


def sheared(image, rng):
    slant = rng.uniform(0.15, 0.45)
    return image.transform(
        image.size, Image.Transform.AFFINE, (1, slant, -14 * slant, 0, 1, 0), Image.Resampling.BILINEAR
    )


def on_cloth(image, rng):
    cloth = Image.fromarray(rng.integers(0, 90, (7, 7), np.uint8)).resize(image.size, Image.Resampling.BICUBIC)
    return ImageChops.lighter(image, cloth)


def worn(image, rng):
    image, corner = image.filter(ImageFilter.BoxBlur(0.6)), rng.integers(2, 18, 2)
    ImageDraw.Draw(image).rectangle([*corner, *(corner + 8)], fill=0)
    return image


def clothes(folder, out):
    images, labels = (
        np.frombuffer(gzip.decompress((folder / f"train-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)
        for name, header in (("images-idx3", 16), ("labels-idx1", 8))
    )
    rng = np.random.default_rng(0)
    styles = {"plain": lambda image, _: image, "sheared": sheared, "cloth": on_cloth, "worn": worn}
    for (name, style), rows in zip(styles.items(), rng.permutation(len(labels)).reshape(-1, IMAGES), strict=False):
        for row in rows:
            (place := out / name / str(labels[row])).mkdir(parents=True, exist_ok=True)
            style(Image.fromarray(images.reshape(-1, 28, 28)[row]), rng).save(place / f"{row}.png")


@torch.no_grad()
def languages(folder, out):
    """Parts of speech, by a linear layer on a frozen encoder."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer, encoder = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER, use_kernels=False)
    rng, head = np.random.default_rng(0), LogisticRegression(max_iter=1000)

    def encoded(sentences, words):
        features, labels = [], []
        sentences = sorted(sentences, key=len)
        for batch in (sentences[start : start + 50] for start in range(0, len(sentences), 50)):
            text = [[word[1] for word in sentence] for sentence in batch]
            tokens = tokenizer(text, is_split_into_words=True, padding=True, return_tensors="pt")
            for row, states in enumerate(encoder(**tokens).last_hidden_state):
                for word in rng.permutation(len(batch[row]))[:words]:
                    if (span := tokens.word_to_tokens(row, int(word))) and batch[row][word][3] in TAGS:
                        features.append(states[span.start : span.end].mean(dim=0).numpy())
                        labels.append(TAGS.index(batch[row][word][3]))
        return np.stack(features), np.array(labels)

    out.mkdir(parents=True, exist_ok=True)
    for language in LANGUAGES:
        blocks = (
            (folder / "std" / language / f"{language}-universal-train.conll").read_text("utf-8").strip().split("\n\n")
        )
        sentences = [
            [line.split("\t") for line in block.splitlines()] for block in rng.permutation(sorted(set(blocks)))
        ]
        sentences = [sentence for sentence in sentences if 4 <= len(sentence) <= 25]
        if language == LANGUAGES[0]:
            head.fit(*encoded(sentences[-SENTENCES:], None))
        features, labels = encoded(sentences[:SENTENCES], WORDS)
        np.savez(
            out / language, logits=head.decision_function(features), features=features, labels=labels, classes=TAGS
        )


if __name__ == "__main__":
    {"clothes": clothes, "languages": languages}[sys.argv[1]](*map(Path, sys.argv[2:]))
