"""The sentences that a language model's answer rests on, beside Captum's LLMAttribution.

python -m tests.benchmarks.prompts [--contexts 20] [--cache build/prompts]

Each made-up context has 40 sentences and a question. Every second context states its answer twice.
A pass is a call of the model on a whole prompt, and a gradient counts as two. Captum's set is the
shortest start of its ranking without which the reply loses the answer; finding it is not counted.
"""

import argparse
import json
import random
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import torch
import transformers
from captum.attr import FeatureAblation, LLMAttribution, TextTemplateInput

from captum_constrained import RemovalAttribution

NAMES = "Anna Ben Carl Dora Emma Fred Gina Hugo Ida Jack Kate Leo Mia Nick Olga Paul".split()  # noqa: SIM905
# A statement, the same in other words, the question, and the values.
FACTS = [
    (
        "{} lives in {}.",
        "The home of {} is {}.",
        "Where does {} live?",
        "Rome Oslo Lima Cairo Tokyo",
    ),
    ("{} owns a {}.", "{} has a pet {}.", "What pet does {} own?", "dog cat horse goat frog"),
    ("{} plays {}.", "{} loves playing {}.", "What does {} play?", "chess golf tennis rugby poker"),
    (
        "{} speaks {}.",
        "{} knows {}.",
        "What language does {} speak?",
        "Greek Dutch Thai Czech Hindi",
    ),
]
LONGEST_SET = 5


def context(seed):
    """The sentences, the question, and the values that an answer can have."""
    choose = random.Random(seed)
    pairs = choose.sample([(name, fact) for name in NAMES for fact in FACTS], 40 - seed % 2)
    values = [choose.choice(fact[3].split()) for _, fact in pairs]
    sentences = [
        fact[0].format(name, value) for (name, fact), value in zip(pairs, values, strict=True)
    ]
    (name, fact), answer = pairs[0], values[0]
    sentences += [fact[1].format(name, answer)] * (seed % 2)
    choose.shuffle(sentences)
    return sentences, fact[2].format(name), fact[3].split()


def chat(sentences, question):
    return [{"role": "user", "content": f"{' '.join(sentences)}\n\n{question}"}]


def reply(pipeline, prompt):
    return pipeline(prompt, do_sample=False, return_full_text=False)[0]["generated_text"]


@contextmanager
def counted(model):
    cost, start = {"passes": 0}, time.process_time()

    def count(_, __, ___, output):
        cost["passes"] += (output.shape[1] > 50) * len(output) * (1 + torch.is_grad_enabled())

    with model.get_input_embeddings().register_forward_hook(count, with_kwargs=True):
        yield cost
    cost["seconds"] = time.process_time() - start


def ours(pipeline, sentences, question, answer, _):
    with counted(pipeline.model) as cost:
        found = RemovalAttribution(pipeline).explain(
            [chat(sentences, question)], answer, unit="sentence", protect=question
        )
    return {**cost, "size": found.distance[0] if found.success[0] else LONGEST_SET + 1}


def captum(pipeline, sentences, question, answer, said):
    def template(*kept):
        return pipeline.tokenizer.apply_chat_template(
            chat(kept, question), tokenize=False, add_generation_prompt=True
        )

    method = LLMAttribution(FeatureAblation(pipeline.model), pipeline.tokenizer)
    target = said[: said.lower().index(answer.lower()) + len(answer)]
    with counted(pipeline.model) as cost, torch.no_grad():
        result = method.attribute(
            TextTemplateInput(template, sentences), target=target, forward_in_tokens=False
        )
    order = torch.as_tensor(result.seq_attr).argsort(descending=True).tolist()
    for size in range(1, LONGEST_SET + 1):
        kept = ["" if at in order[:size] else each for at, each in enumerate(sentences)]
        if answer.lower() not in reply(pipeline, chat(kept, question)).lower():
            return {**cost, "size": size}
    return {**cost, "size": LONGEST_SET + 1}


def cases(pipeline, count, first):
    """Contexts whose reply names one of the values, right or wrong."""
    for seed in range(first, first + 10 * count):
        sentences, question, values = context(seed)
        said = reply(pipeline, chat(sentences, question))
        if count and (named := [value for value in values if value.lower() in said.lower()]):
            count -= 1
            yield seed, (sentences, question, named[0], said)
        if count == 0:
            return


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--contexts", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--methods", nargs="+", default=["ours", "captum"])
    parser.add_argument(
        "--cache", type=Path, default=Path("build/prompts"), help="Captum's results"
    )
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    transformers.logging.set_verbosity_error()
    pipeline = transformers.pipeline(
        "text-generation",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        device="cpu",
        dtype=torch.float32,
        max_new_tokens=12,
    )
    results = {}
    for seed, case in cases(pipeline, options.contexts, options.first_seed):
        if "ours" in options.methods:
            results["ours", seed] = ours(pipeline, *case)
        if "captum" in options.methods:
            if not (path := options.cache / f"{seed}.json").exists():
                path.write_text(json.dumps(captum(pipeline, *case)))
            results["captum", seed] = json.loads(path.read_text())
        print(
            seed,
            case[1:],
            {name: each for (name, at), each in results.items() if at == seed},
            flush=True,
        )
    table = pd.DataFrame(results).T
    print(table.groupby(level=0).mean().round(2), f"A miss counts as {LONGEST_SET + 1}.", sep="\n")


if __name__ == "__main__":
    main()
