"""The Captum attribution method."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NoReturn

import torch
from captum.attr import Attribution

from .. import driver
from ..errors import one_of, whole_number
from ..inputs.handover import Handover
from ..inputs.layers import with_layer_defaults
from ..inputs.tokens import TokenInputs, parse_special_tokens
from ..models.network.adapter import NetworkModel
from ..models.network.image_pipeline import ImagePipeline
from ..models.network.model import Network
from ..models.network.names import numbered
from ..models.network.outputs import KINDS, NO_GRADIENT
from ..models.network.targets import parse_target
from ..models.pipelines import is_pipeline
from ..problem.budget import Budget
from ..projectors import Plausible
from ..projectors.base import Constraints, as_projectors
from ..projectors.costs import stated_costs
from ..projectors.hiding import HideForRanking, Keep, hiding_in
from ..result.explanation import Explanation
from ..search.boundary.levels import is_all_discrete
from ..search.masks.ranking import RegionRanking
from ..search.network import LARGEST_BATCH, NetworkSearch, default_batch_size
from ..search.shrunk import for_problem
from .alternatives import alternatives
from .data_sets import explain_data_set, is_data_set
from .following import Shelf
from .network_inputs import InputReader
from .network_questions import asks_for_ranking, parse_request, usual_constraints
from .signatures import with_arguments_of, with_options_of
from .why_not import with_blockers

DEFAULT_STEPS = 30


class ConstrainedAttribution(Attribution):
    """Explains a network by the smallest allowed change that moves its confidence past a threshold.

    Args:
        forward_func: A differentiable PyTorch model or function. It may return a tensor, a
            dict, or an object with `logits`. Or a Hugging Face pipeline that classifies images.
        output: What it returns: "logits", "probabilities", "log_probabilities", "sigmoid" (logits
            of independent labels), "label_probabilities" (their probabilities) or "score" (any
            number; thresholds are then on that number). By default logits, unless it ends in a
            softmax or a sigmoid, or a Hugging Face `problem_type` says otherwise.
        class_dim: The class axis of an output with more than two axes. By default the last of
            (N, T, C), and axis 1 of (N, C, H, W).
        class_names: Names of classes, to show and to use as `target`. By default a Hugging Face
            model's `id2label`. For a zero-shot pipeline they are the candidate labels.
        data: For a model of table rows, a numeric DataFrame like its training input. Constraints
            can then name its columns, and their scale, range, integrality and one-hot blocks are
            learned and respected.
        special_tokens: For a model of token ids, the ids that are never removed, such as
            `tokenizer.all_special_ids`. By default the padding and other ids that the model names;
            a Hugging Face model that names no start or end token keeps its first and last.
        tokenizer: For a model of token ids, anything with `decode`. Results then show words, and
            its `all_special_ids` are the default `special_tokens`.

    Example:
        >>> model = torch.nn.Linear(4, 3)
        >>> method = ConstrainedAttribution(model)
        >>> method.attribute(torch.rand(2, 4), target=0).shape
        torch.Size([2, 4])
        >>> method.explain(torch.rand(2, 4), target=0, at_least=0.99).status.tolist()
        ['found', 'found']
    """

    def __init__(
        self,
        forward_func: Callable[..., Any],
        output: str | None = None,
        *,
        class_dim: int | None = None,
        class_names: Sequence[str] | Mapping[int, str] | None = None,
        data: Any = None,
        special_tokens: Iterable[int] | None = None,
        tokenizer: Any = None,
    ) -> None:
        if not callable(forward_func):
            raise TypeError(f"{type(forward_func).__name__} is not callable. {NO_GRADIENT}")
        if output is not None:
            one_of("output", output, KINDS)
        if class_names is not None and not isinstance(class_names, Mapping):
            class_names = dict(enumerate(class_names))
        self._photos = None
        if is_pipeline(forward_func):
            self._photos = photos = ImagePipeline(forward_func, class_names)
            forward_func, class_names = photos.forward, photos.class_names
            output = output or photos.output
        super().__init__(forward_func)
        self.output, self.class_dim = output, class_dim
        if class_names is None:
            class_names = getattr(getattr(forward_func, "config", None), "id2label", None)
        self.class_names, self.tokenizer = class_names, tokenizer
        self.special_tokens = parse_special_tokens(special_tokens, tokenizer)
        self._schema, self._data, self._shelf = None, data, Shelf()
        if data is not None:
            from ..inputs.table.schema import Schema

            self._schema = Schema.learn(data, None, None, {})

    def _call(
        self,
        inputs: Any,
        target: Any = None,
        abs: bool = True,
        additional_forward_args: Any = None,
        *,
        at_least: Any = None,
        at_most: Any = None,
        versus: Any = None,
        constraints: Constraints = None,
        norm: int | None = None,
        scale: Any = None,
        feature_mask: Any = None,
        baselines: Any = None,
        robust: Any = None,
        ranges: bool = False,
        method: Literal["boundary", "gradient"] = "boundary",
        step_size: float | None = None,
        refine: bool | None = None,
        max_steps: int | None = None,
        time_limit: float | None = None,
        internal_batch_size: int | None = None,
        n_jobs: int | None = None,
        show_progress: bool | None = None,
    ) -> driver.Call:
        if internal_batch_size is not None:
            whole_number("internal_batch_size", internal_batch_size, minimum=1)
        handover = self._handover(inputs, additional_forward_args, internal_batch_size)
        if handover.layer is not None:
            handover, constraints, feature_mask = with_layer_defaults(
                handover, constraints, feature_mask, baselines
            )
        given = self._reader.read(handover)
        scale = handover.in_order("scale", scale)
        norm, scale = stated_costs(constraints, norm, scale)
        layout = given.layout
        budget = Budget.parse(max_steps, time_limit, n_jobs, show_progress, default=DEFAULT_STEPS)
        hiding = hiding_in(as_projectors(constraints))
        if norm is None:
            norm = 0 if hiding or isinstance(given, TokenInputs) else 2
        usual_size = min(default_batch_size(layout), handover.batch_size or LARGEST_BATCH)
        batch_size = int(internal_batch_size or usual_size)
        search = NetworkSearch(method, step_size, refine, norm, batch_size)
        request = parse_request(at_least, at_most, versus, hiding, layout, self.class_names)
        indices = parse_target(numbered("target", target, self.class_names), layout)
        problem = given.pose(
            constraints=usual_constraints(handover) if constraints is None else constraints,
            norm=norm,
            scale=scale,
            feature_mask=handover.in_order("feature_mask", feature_mask),
            baselines=handover.in_order("baselines", baselines),
        )
        network = Network(
            handover.forward,
            self.output,
            self.class_dim,
            given.feed,
            layout.rows,
            handover.extras,
            indices,
            may_be_flat=is_all_discrete(problem.allowed),
        )
        model = NetworkModel(network, batch_size, self.class_names)
        call = driver.Call(problem, model, request, for_problem(search, problem), budget, not abs)
        fields: dict[str, Any] = {"layer": handover.layer, "group_name": handover.group_name}
        if isinstance(given, TokenInputs) and self.tokenizer is not None:
            fields["words"] = given.words(self.tokenizer)
        call = replace(call, note=handover.note, fields=fields)
        is_plausible = any(isinstance(rule, Plausible) for rule in problem.projectors)
        if robust is None and not (ranges or is_plausible):
            return call
        if not layout.columns:
            raise ValueError(
                f"{'ranges' if robust is None else 'robust'} is for the rows of a table. Give the "
                "explainer data=, or pass a DataFrame."
            )
        from .lasting import Lasting

        lasting = Lasting(self.forward_func, self._schema, self._data, self._shelf)
        return lasting.added_to(call, robust, ranges)

    @with_arguments_of(_call)
    def explain(self, *arguments: Any, **options: Any) -> Explanation:
        """Find the smallest allowed change to each row.

        Args:
            inputs: A float tensor (N, ...), a tuple of them, a numeric DataFrame, or a tensor of
                token ids, from which the fewest tokens are removed. Integer tensors beside float
                ones are the codes of embedded categories. Or a DataLoader or Dataset of tensors,
                whose labels the result keeps. Of a dict, the float tensors or else `input_ids`
                are explained, and the rest is held fixed. An image pipeline takes PIL images.
            target: A class index or name, a tuple of indices into a larger output, or one of those
                per row. None is each row's predicted class. For a data set, "labels" is its label.
            abs: If False, attributions keep the sign of the direction that raises confidence.
            additional_forward_args: Further arguments of the model, as in Captum.

        Keyword Args:
            at_least: The confidence to rise to: a number, or one per row.
            at_most: The confidence to fall to. With neither, the goal is to change the decision.
            versus: A rival class, or one per row. Confidence is then the target's share of the
                two, and the decision is which of them leads.
            constraints: A projector or a list of them. None means `Superpixels(10)` for images
                and nothing otherwise.
            norm: 2 (the default) or 1 for that norm of change / scale; 0 to count changed groups,
                as is always done with `Hide`, `Keep` and token ids.
            scale: The unit of each feature, broadcast to the inputs; or a dict by column, in which
                an entry may be a dict of scales by "up" and "down", or by level.
            feature_mask: Group ids, as in Captum.
            baselines: As in Captum. Values may only move toward them; with `Removal`, groups are
                replaced by them whole.
            robust: On a table, other networks that must meet the goal too.
            ranges: On a table, whether to widen each changed value into an interval that works.
            method: "boundary", which needs no step size, or "gradient", with steps of one length.
            step_size: Length of each step of `method="gradient"`; 1 by default.
            refine: Whether "boundary" goes on shrinking the first change that meets the goal.
            max_steps: Gradient evaluations for each row and direction; 30 by default.
            time_limit: Seconds for each row.
            internal_batch_size: The most rows that the model is given at once.
            n_jobs: Workers to share batches among.
            show_progress: Whether to show a progress bar. By default, a long run shows one in a
                terminal or a notebook.
        """
        return self._explain(*arguments, **options)

    def _explain(self, *arguments: Any, **options: Any) -> Explanation:
        with torch.inference_mode(False), torch.no_grad():
            given = self._by_name(arguments, options)
            if is_data_set(given["inputs"]):
                return explain_data_set(self._call, self.forward_func, **given)
            found, rules = driver.explain(self._call(**given)), given.pop("constraints", None)
            # Only `data` keeps a search without the user's rules to rows that the model can take.
            if self._schema is None or hiding_in(as_projectors(rules)):
                return found
            return with_blockers(found, rules, lambda kept: self._call(**given, constraints=kept))

    @with_arguments_of(_call)
    def attribute(self, *arguments: Any, **options: Any) -> Any:
        """A score for each feature, shaped like `inputs`. It takes the arguments of `explain`.

        On images, signals and volumes, with no threshold, constraints or other option of a change,
        every region is ranked by how much confidence is lost without it and kept with it alone.
        No score is above 1; with `abs=False`, those that count against the target are
        negative. `max_steps` is 27, and a step costs about two forward passes.

        Otherwise the score is the size of the smallest change. Without `at_least` or `at_most`,
        confidence m is both raised to (m + 5) / 6 and lowered to m / 6, and the two attributions
        are averaged. On images, `refine` is off. A row that misses its goal gets the attribution
        of its best attempt, with a `NotMetWarning`.
        """
        with torch.inference_mode(False), torch.no_grad():
            given = self._by_name(arguments, options)
            if not asks_for_ranking(given["inputs"], options):
                return driver.attribute(self._call(**given))
            call: Any = self._call(**{**given, "constraints": HideForRanking()})
            scores = driver.rank(call, RegionRanking(call.search.batch_size))
            return call.problem.inputs.as_tensors(scores)

    def attribute_future(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Not available: each step needs the one before it."""
        raise NotImplementedError("ConstrainedAttribution has no attribute_future. Use attribute.")

    @with_options_of(_call)
    def alternatives(
        self,
        row: Any,
        n: int = 3,
        *,
        at_least: Any = None,
        at_most: Any = None,
        constraints: Constraints = None,
        **options: Any,
    ) -> Explanation:
        """Up to `n` changes to each row, cheapest first, none of whose features include another's.

        It takes the arguments of `explain`. `norm` is 1 by default, because a network's smallest
        change in the 2-norm moves every feature.
        """
        row, most = self._prepared(row), options.get("internal_batch_size")
        handover = self._handover(row, options.get("additional_forward_args"), most)
        constraints = usual_constraints(handover) if constraints is None else constraints
        hiding = hiding_in(as_projectors(constraints))
        if isinstance(hiding, Keep):
            raise ValueError("alternatives lists changes, so it cannot take Keep(). Use Hide().")
        if stated_costs(constraints, options.get("norm"), None)[0] is None:
            options["norm"] = 0 if hiding or self._reader.has_tokens(handover) else 1
        options.update(at_least=at_least, at_most=at_most, constraints=constraints)
        return alternatives(self.explain, self._call, row, n, options)

    def _by_name(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any]:
        given = inspect.signature(self._call).bind(*arguments, **options).arguments
        return {**given, "inputs": self._prepared(given["inputs"])}

    def _prepared(self, inputs: Any) -> Any:
        """Photos as a tensor, and any mapping, such as a BatchFeature, as a dict."""
        if isinstance(inputs, Mapping):
            return dict(inputs)
        return inputs if self._photos is None else self._photos.prepared(inputs)

    def _handover(self, inputs: Any, additional_forward_args: Any, most: int | None) -> Handover:
        """What is explained. `most` caps the rows in any forward pass that it takes to tell."""
        return self._reader.handover(self._prepared(inputs), additional_forward_args)

    @property
    def _reader(self) -> InputReader:
        return InputReader(self.forward_func, self._schema, self.special_tokens, self.tokenizer)
