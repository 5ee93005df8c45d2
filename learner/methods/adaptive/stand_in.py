"""Fitting a stand-in for an opponent that is like none that the simulator has.

A stand-in has a dozen settings, and each moves many measures, so they are fitted together, by the
response-surface method (Box and Wilson, 1951). Each step plays random stand-ins around the present
one, fits a linear model of the measures to them, and moves to where that model matches live play.
"""

import numpy as np

from learner.methods.adaptive.fitting import Knobs
from learner.methods.adaptive.misfit import CHANCE, MisfitScorer
from learner.simulator import Model, StandIn
from protocol.genes import Values

# Each step's spread, as a share of each setting's range. A later round needs only the last ones.
FIRST_SPREADS = (0.3, 0.25, 0.2, 0.15, 0.1)
LATER_SPREADS = (0.15, 0.1)
CANDIDATES, TRIALS = 64, 6  # in a step, and for each candidate
WORTHWHILE_SHARE = 0.6  # of a built-in opponent's misfit, below which a stand-in replaces it
_REACH = 1.5  # spreads within which the linear model is trusted
_RELUCTANCE = (
    1.0  # standard errors that a move of one spread must gain, so that noise moves nothing
)


def without_opponent(model: Model, stand_in: StandIn, knobs: Knobs) -> Model:
    """Without the knobs that choose an opponent, or set one up."""
    return {
        name: value
        for name, value in model.items()
        if name not in {*stand_in.choice, *stand_in.ranges}
        and (knobs[name].only_if or [name])[0] not in stand_in.choice
    }


def with_stand_in(
    model: Model,
    stand_in: StandIn,
    knobs: Knobs,
    training: MisfitScorer,
    held_out: MisfitScorer,
    rng: np.random.Generator,
) -> Model:
    """`model` with a newly fitted stand-in, or as it is if the held-out trials favour that."""
    has_one = stand_in.is_in(model)
    start = model if has_one else without_opponent(model, stand_in, knobs)
    fitted = fit_stand_in(start, stand_in, training, rng)
    to_beat = held_out.misfit(model) * (1 if has_one else WORTHWHILE_SHARE)
    return fitted if held_out.misfit(fitted) < to_beat else model


def fit_stand_in(
    model: Model, stand_in: StandIn, scorer: MisfitScorer, rng: np.random.Generator
) -> Model:
    """`model` with the stand-in for its opponent. If it has that already, the fit starts there."""
    names = list(stand_in.ranges)
    low, high = np.array(list(stand_in.ranges.values())).T

    def model_at(point: Values) -> Model:
        settings = np.round(low + point * (high - low), 2).tolist()
        return {**model, **stand_in.choice, **dict(zip(names, settings, strict=True))}

    if stand_in.is_in(model):
        spreads: tuple[float, ...] = LATER_SPREADS
        point = (np.array([model[name] for name in names]) - low) / (high - low)
    else:
        spreads, point = FIRST_SPREADS, np.full(len(names), 0.5)
    for spread in spreads:
        points = np.clip(rng.normal(point, spread, (CANDIDATES, len(names))), 0, 1)
        gaps = np.array([scorer.rough_gaps(model_at(it), TRIALS, rng) for it in points])
        point = _best_point(point, spread, points, gaps)
    return model_at(point)


def _best_point(centre: Values, spread: float, points: Values, gaps: Values) -> Values:
    from scipy.optimize import least_squares  # slow to import, and seldom needed

    design = np.column_stack([np.ones(len(points)), (points - centre) / spread])
    fitted = np.linalg.lstsq(design, gaps)[0]
    at_centre, slopes = fitted[0], fitted[1:]
    # A measure counts less where the linear model predicts it badly.
    doubt = np.sqrt(1 + (gaps - design @ fitted).var(axis=0) / len(slopes))
    move = least_squares(
        lambda move: np.append((at_centre + move @ slopes) / doubt, _RELUCTANCE * move),
        np.zeros(len(centre)),
        bounds=(np.maximum(-centre / spread, -_REACH), np.minimum((1 - centre) / spread, _REACH)),
        loss="soft_l1",  # as in the misfit, a measure that nothing explains must not rule the fit
        f_scale=CHANCE,
    ).x
    best: Values = np.clip(centre + spread * move, 0, 1)
    return best
