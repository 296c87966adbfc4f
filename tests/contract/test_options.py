"""An option is obeyed or refused by name, and leaving it out means its documented default."""

import inspect
import warnings

import pytest

from captum_constrained import NotMetWarning
from captum_constrained.problem.containers import each_input

from .case import assert_same, cells, differ, take
from .cases import cases, every_case

BAD_VALUES = [
    ({"at_least": float("inf")}, "at_least.*inf"),
    ({"at_least": 0.5, "at_most": 0.6}, "at_least or at_most, not both"),
    ({"at_least": None, "at_most": [0.1] * 7}, "at_most has 7 rows but the inputs have"),
    ({"target": 17}, "target=17"),
    ({"max_step": 3}, "Did you mean 'max_steps'"),
    ({"max_steps": 0}, "max_steps must be at least 1, got 0"),
    ({"time_limit": -1}, "time_limit must be zero or more, got -1"),
    ({"n_jobs": 0}, "n_jobs must be.*got 0"),
    ({"method": "magic"}, "method='magic' is not known.*Choose from"),
]


@every_case
def test_a_bad_value_is_refused_with_its_name_and_a_remedy(case):
    for options, message in BAD_VALUES:
        with pytest.raises((ValueError, TypeError), match=message):
            case.explain(**options)


@every_case
def test_no_option_swallows_nonsense(case):
    # Any object is a flag's True, and the model's own arguments are not ours to judge.
    free = {"inputs", "additional_forward_args"}
    for name, parameter in case.parameters.items():
        if name not in free and "bool" not in parameter.annotation:
            with pytest.raises((ValueError, TypeError), match=name):
                case.explain(**{name: object()})


@every_case
def test_the_signature_lists_every_option(case):
    shared = {"target", "at_least", "at_most", "method", "max_steps", "time_limit", "n_jobs"}
    assert shared <= case.parameters.keys()
    assert not any(each.kind is each.VAR_KEYWORD for each in case.parameters.values())


@cases(lambda case: hasattr(getattr(case.explainer, "func", case.explainer), "alternatives"))
def test_alternatives_lists_the_same_options(case):
    alternatives = case.shared[1].alternatives
    assert [*inspect.signature(alternatives).parameters] == ["row", "n", *[*case.parameters][1:]]
    with pytest.raises(TypeError, match="Did you mean 'at_least'"):
        alternatives(case.inputs, atleast=0.9)


@cases(lambda case: case.defaults)
@pytest.mark.filterwarnings("ignore::captum_constrained.errors.NotMetWarning")
def test_a_documented_default_is_the_same_as_leaving_it_out(case):
    attribute = case.shared[1].attribute
    expected = attribute(case.inputs, **case.options).to_dense()
    for name, value in case.defaults.items():
        assert_same(case.explain(**{name: value}), case.found)
        given = attribute(case.inputs, **case.options, **{name: value}).to_dense()
        assert not differ(cells(given), cells(expected)).any(), name


@every_case
def test_attribute_warns_at_the_callers_line_of_rows_that_fall_short(case):
    options = {**case.options, "at_least": 1.0, "at_most": None, "time_limit": 0}
    is_short = not case.explain(**options).success.all()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        case.shared[1].attribute(case.inputs, **options)
    assert [each.filename for each in caught if each.category is NotMetWarning] == [
        __file__
    ] * is_short


@every_case
def test_progress_is_shown_only_on_request(case, capsys):
    case.explain()
    assert "Explaining" not in capsys.readouterr().err
    case.explain(show_progress=True)
    assert "Explaining: 100%" in capsys.readouterr().err


@every_case
def test_no_rows(case):
    nothing = case.explain(rows=[])
    assert len(nothing) == len(nothing.to_frame()) == nothing.summary().counts.sum() == 0
    heat = case.shared[1].attribute(take(case.inputs, []), **case.options)
    assert len(each_input(heat)[0]) == 0
