"""The kernels against a plain float64 network, written from the formulas in the manual."""

import numpy as np
import pandas as pd
import pytest

from gradlab.models.contract import TrainingData
from gradlab.models.losses import LOSS_NAMES, make_loss
from gradlab.models.network.descent import Schedule, adam_corrections, descend
from gradlab.models.network.examples import code_data
from gradlab.models.network.member import Learner, TrainingRules, make_rules

N_ROWS, WIDTH = 45, 37  # no multiples of a tile


def plain_outputs(parameters, positions, rules):
    layout = rules.layout
    rows = (parameters[: layout.scales] * rules.basis.gains).reshape(-1, 4)
    inputs = []
    for index, (column, first, end, centre, n_knots) in enumerate(layout.slots.tolist()):
        position = first + positions[:, column].astype(float)
        embedding = rows[position.astype(int)]
        if n_knots:
            knots = np.arange(first, first + n_knots)
            outward = np.sign(knots - centre) * (position[:, None] - knots)
            squashed = np.interp(position, knots, rules.basis.heights[knots])
            of_numbers = np.clip(outward + 1, 0, 1) @ rows[knots] + np.outer(
                squashed, rows[end - 1]
            )
            embedding = np.where((position <= knots[-1])[:, None], of_numbers, embedding)
        inputs.append(np.exp(parameters[layout.scales + index]) * embedding)
    values = np.hstack(inputs)
    for index in range(len(layout.layers)):
        z = values @ layout.weights(parameters, index)[: values.shape[1]]
        z += layout.biases(parameters, index)
        along = np.clip(z / 5 + 0.5, 0, 1)
        values = z * along**2 * (3 - 2 * along)
    return z[:, 0]


def member_after_some_steps(loss_name="squared", l2_penalty=0.0):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "few": rng.choice(["a", "b", None], N_ROWS),
            "number": np.where(rng.random(N_ROWS) < 0.2, np.nan, rng.normal(size=N_ROWS)),
            "many": rng.integers(20, size=N_ROWS).astype(str),
            "flag": rng.integers(2, size=N_ROWS),
        }
    )
    weights = rng.uniform(0.8, 1.2, N_ROWS)
    data = code_data(TrainingData(X, rng.gamma(3, size=N_ROWS), sample_weight=weights))
    loss = make_loss(loss_name, quantile=0.7).for_target(data.training.y)
    recipe = TrainingRules(loss, 1, WIDTH, 2, N_ROWS, 0.01, l2_penalty, seed=0)
    rules = make_rules(data, recipe)
    member = Learner(rules, recipe, data.training, 0)
    rules.hiding[:] = 0
    for number in range(1, 6):
        step(member, number)
    return member, loss


def step(member, number, rate=0.01, share=0.5):
    corrections = adam_corrections(np.array([number]))
    schedule = Schedule(np.array([0, N_ROWS]), np.array([rate]), corrections, np.array([share]))
    return descend(member.state, member.examples, np.arange(N_ROWS), schedule, member.rules, 0)


@pytest.mark.parametrize("loss_name", LOSS_NAMES)
def test_gradients_match_finite_differences(loss_name):
    member, loss = member_after_some_steps(loss_name)
    (positions, y, weights), objective = member.examples, member.rules.objective
    layout, parameters = member.rules.layout, member.state.parameters.astype(float)

    def mean_loss(parameters):
        raw = objective.start + objective.scale * plain_outputs(parameters, positions, member.rules)
        return loss.mean(y, raw, weights)

    assert step(member, 6) / N_ROWS == pytest.approx(mean_loss(parameters), rel=1e-5)
    edges = sorted([0, layout.scales, *layout.layers["weights"], *layout.layers["biases"]])
    rng = np.random.default_rng(1)
    for start, stop in zip(edges, [*edges[1:], layout.size], strict=True):
        for _ in range(3):
            direction = np.zeros(layout.size)
            direction[start:stop] = rng.normal(size=stop - start)
            rise = mean_loss(parameters + 1e-6 * direction) - mean_loss(
                parameters - 1e-6 * direction
            )
            expected = rise / 2e-6 / (objective.scale * objective.usual_gradient)
            assert abs(expected) > 1e-6
            assert member.state.gradient @ direction == pytest.approx(expected, rel=2e-3, abs=1e-6)


def test_a_step_is_adamw_and_moves_the_average():
    member, _ = member_after_some_steps(l2_penalty=0.5)
    parameters, _, mean, square, average = (each.astype(float) for each in member.state[:5])
    step(member, 6, rate=0.02, share=0.25)
    gradient, rules = member.state.gradient, member.rules
    mean = (0.9 * mean + 0.1 * gradient) / (1 - 0.9**6)
    square = (0.999 * square + 0.001 * gradient**2) / (1 - 0.999**6)
    speeds, penalties = np.repeat([rules.speeds, rules.penalties], np.diff(rules.group_edges), 1)
    expected = parameters / (1 + 0.02 * penalties) - 0.02 * speeds * mean / np.sqrt(square + 1e-30)
    np.testing.assert_allclose(member.state.parameters, expected, atol=1e-4)
    np.testing.assert_allclose(member.state.average, 0.75 * average + 0.25 * expected, atol=1e-4)


def test_padding_adds_no_units():
    member, _ = member_after_some_steps()
    weights = member.rules.layout.weights(member.state.parameters, 1)
    assert np.count_nonzero(weights) == np.count_nonzero(weights[:WIDTH, :WIDTH]) == WIDTH**2
