"""Reading the events that a client has given."""

from agent.xpilot.session.events import Death, Joined
from agent.xpilot.view import GameView


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def view_of(events):
    view = GameView()
    for event in events:
        view.handle(event)
    return view


def own_deaths(events, me=None):
    me = only(Joined, events)[-1].me.id if me is None else me
    return [death for death in only(Death, events) if death.player == me]


def step(game, controls):
    """A frame of a `Lockstep`."""
    for connection, its_controls in zip(game.connections, controls, strict=True):
        connection.send(its_controls)
    return game.advance()
