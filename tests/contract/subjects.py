"""Models to explain. Each can be built afresh, trained again, and asked without the library."""

import copy

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone

from captum_constrained.problem.containers import each_input


class Estimator:
    """A scikit-learn classifier and its training set."""

    def __init__(self, template, rows, labels):
        self.template, self.rows, self.labels = template, rows, labels

    def build(self):
        return clone(self.template).fit(self.rows, self.labels)

    def handed_over(self, model):
        """What the explainer is given."""
        return model

    def refit(self, model):
        """Train it again in place, with a third of the labels mixed up."""
        labels = np.array(self.labels)
        labels[::3] = labels[::3][::-1].copy()
        model.fit(self.rows, labels)

    def probabilities(self, model, inputs):
        return model.predict_proba(inputs)

    def classes(self, model):
        return model.classes_

    def state(self, model):
        """Something that is equal for as long as the model is untouched."""
        return repr(model), sorted(vars(model)), model.predict_proba(self.rows).tolist()


class Function(Estimator):
    """The same, seen only through a function that gives its probabilities."""

    def handed_over(self, model):
        return lambda batch: model.predict_proba(batch)


class Network:
    """A torch classifier, left in training mode as it is after a training loop."""

    def __init__(self, make, gives_logits=True):
        self.make, self.gives_logits = make, gives_logits

    def build(self):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            return self.make().train()

    def handed_over(self, model):
        return model

    def refit(self, model):
        with torch.no_grad():
            weights = [each for each in model.parameters() if each.dim() > 1][-1]
            weights.copy_(weights.flip(1))

    def probabilities(self, model, inputs):
        if isinstance(inputs, pd.DataFrame):
            inputs = torch.tensor(inputs.to_numpy(float), dtype=next(model.parameters()).dtype)
        with torch.no_grad():
            output = copy.deepcopy(model).eval()(*each_input(inputs))
        return (output.softmax(1) if self.gives_logits else output).numpy()

    def classes(self, model):
        return None

    def state(self, model):
        return (
            [each.tolist() for each in model.state_dict().values()],
            [(each.requires_grad, each.grad is None) for each in model.parameters()],
            [
                (each.training, len(each._forward_hooks), len(each._forward_pre_hooks))
                for each in model.modules()
            ],
        )


class NetworkInFunction(Network):
    """The same, hidden in a function that calls it."""

    def handed_over(self, model):
        return lambda *inputs: model(*inputs)


class NetworkWithDictOutput(NetworkInFunction):
    """The same, with the output of torchvision's segmenters."""

    def handed_over(self, model):
        return lambda *inputs: {"aux": inputs[0], "out": model(*inputs)}
