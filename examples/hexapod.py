"""A MuJoCo hexapod with an open-loop gait of 18 genes walks straight ahead for 2 s.

Fitness is centimetres forward, less those sideways. Its middle left leg is broken, which no
knob can express. `--set live.gap=parametric` mends it, and changes what the knobs can express.

    pip install -e '.[mujoco]'
    palpilot run --set task=examples/hexapod.py --set live_trials=10
"""

from functools import cache

import mujoco
import numpy as np
from mujoco import rollout

from palpilot.task import gene, knob


class Genes:  # a value for each leg: left front to rear, then right front to rear
    swing = gene(0.0, 0.7, count=6)  # radians at the hip
    phase = gene(-0.75, 0.75, count=6)  # cycles
    stance = gene(-0.4, 0.4, count=6)  # radians by which the leg is held raised


class Conditions:
    friction = knob(1.0, low=0.2, high=1.4)
    left = knob(1.0, low=0.2, high=1.4)  # the share of the commanded swing that a side makes
    right = knob(1.0, low=0.2, high=1.4)
    payload = knob(0.0, low=0.0, high=1.5)  # kg, on the nose
    gap = "none"


LIVE = {"gap": "structural"}
TRUTH = {
    "none": {},
    "parametric": {"friction": 0.55, "left": 0.55, "payload": 0.6},
    "structural": {"stump": 1},  # the middle left leg has lost its lower half
}
DUTIES = [f"duty{leg}" for leg in range(6)]
CLOCK = np.arange(100)[:, None] * 0.02
RAMP = np.minimum(CLOCK / 0.2, 1)


@cache
def build(stump):
    """The model and its state. `stump` is the number of a broken leg, or None."""
    legs = motors = touch = ""
    for n in range(6):
        side, x, drop = (1, -1)[n // 3], 0.12 * (1 - n % 3), 0.02 if n == stump else 0.09
        foot = f'pos="0 {side * 0.09} {-drop}"'
        legs += f"""<body pos="{x} {side * 0.06} 0">
          <joint name="hip{n}" axis="0 0 {-side}"/><joint name="lift{n}" axis="{side} 0 0"/>
          <geom {foot} size=".015" mass=".06" contype="1"/><site name="foot{n}" {foot} size=".03"/>
        </body>"""
        motors += f'<position joint="hip{n}"/><position joint="lift{n}"/>'
        touch += f'<touch site="foot{n}"/>'
    model = mujoco.MjModel.from_xml_string(f"""<mujoco>
      <option timestep=".02" integrator="implicitfast" iterations="4" tolerance="1e-4"/>
      <default><geom contype="0" conaffinity="0" solref=".04 1"/>
        <joint damping=".15" armature=".004"/><position kp="5"/></default>
      <worldbody><geom type="plane" size="9 9 1" conaffinity="1"/>
        <body pos="0 0 .104"><freejoint/><geom type="box" size=".15 .06 .02" mass="1" contype="1"/>
          {legs}<body name="nose" pos=".1 0 .02"><geom size=".02" mass=".01"/></body></body>
      </worldbody><actuator>{motors}</actuator><sensor>{touch}</sensor></mujoco>""")
    return model, mujoco.MjData(model)


def walk(genes, conditions, trim=0.0):
    world = vars(conditions) | TRUTH[conditions.gap]
    model, data = build(world.get("stump"))
    model.geom_friction[:, 0] = world["friction"]
    model.body_mass[-1] = 0.01 + world["payload"]
    angle = 2 * np.pi * (1.5 * CLOCK + genes.phase)
    hips = np.repeat([world["left"], world["right"]], 3) * genes.swing * np.sin(angle)
    commands = np.dstack([hips, genes.stance + 0.3 * np.cos(angle)]).reshape(-1, 12) * RAMP + trim
    start = np.concatenate([[0], model.qpos0, np.zeros(model.nv)])
    (states,), (touch,) = rollout.rollout(model, data, start, commands)
    x, y, z, w, i, j, k = states[:, 1:8].T  # the body's place, and its turn as a quaternion
    seen = {"x": 100 * x[-1], "y": 100 * y[-1], "height": 100 * z.mean()}
    seen |= {"yaw": 2 * np.arctan2(k[-1], w[-1]), "roll": 2 * i.mean(), "pitch": 2 * j.mean()}
    return seen | dict(zip(DUTIES, (touch > 0).mean(axis=0), strict=True))


def scored(seen):
    return seen | {"fitness": seen["x"] - abs(seen["y"])}


def simulate(genes, conditions, seed):
    return scored(walk(genes, conditions))


def live_trial(genes, conditions, seed):
    rng = np.random.default_rng(seed)
    seen = walk(genes, conditions, trim=rng.normal(0, 0.01, 12))  # the servos' zeros drift
    errors = {"x": 1.0, "y": 1.0, "height": 0.1}
    return scored({name: seen[name] + rng.normal(0, errors.get(name, 0.01)) for name in seen})
