"""Swinging up Gymnasium's pendulum, where the live pole is longer than the learner thinks.

pip install 'palpilot[gymnasium]'
palpilot run --config gymnasium_run.toml
"""

import math

import gymnasium
import numpy as np

from palpilot.task import gene, knob

FITNESS = (-4000, 0)  # Pendulum's rewards are never positive
TRIAL_SECONDS = 30


class Genes:
    inertia = gene(0.0, 0.1)  # how much speed counts toward the pole's energy
    pump = gene(0.0, 10.0)
    catch_angle = gene(0.0, 1.2)
    stiffness = gene(0.0, 30.0)
    damping = gene(0.0, 8.0)


class Conditions:
    length = knob(1.0, low=0.5, high=2.0, steps=31)
    mass = knob(1.0, low=0.5, high=2.0, steps=31)


# With real hardware there would be nothing to declare: `live_trial` would meet the truth.
LIVE = {"length": 1.4}

pendulum = gymnasium.make("Pendulum-v1").unwrapped


def torque(genes, angle, spin):
    if abs(angle) < genes.catch_angle:
        return -genes.stiffness * angle - genes.damping * spin
    missing_energy = 1 - math.cos(angle) - genes.inertia * spin**2
    return genes.pump * missing_energy * math.copysign(1, spin)


def simulate(genes, conditions, seed):
    pendulum.l, pendulum.m = conditions.length, conditions.mass
    (x, y, spin), _ = pendulum.reset(seed=seed)
    fitness, causes, effects = 0.0, [], []
    for _ in range(200):
        push = min(max(torque(genes, math.atan2(y, x), spin), -2.0), 2.0)
        causes.append((y, push))
        (x, y, new_spin), reward, *_ = pendulum.step([push])
        effects.append(new_spin - spin)
        fitness, spin = fitness + reward, new_spin
    # Anything that can be observed on both sides helps `adaptive` to fit the conditions.
    per_tilt, per_push = np.linalg.lstsq(causes, effects)[0]
    return {"fitness": fitness, "spin_per_tilt": per_tilt, "spin_per_push": per_push}


def live_trial(genes, conditions, seed):
    """On a robot, this would drive the motor and read the encoder."""
    return simulate(genes, conditions, seed)
