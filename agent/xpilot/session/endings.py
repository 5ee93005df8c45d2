"""Each way in which a visit to a server ends: its message, and whether to come back."""

from agent.xpilot.codec.contact import Status
from agent.xpilot.session.events import Ended, Reason

LEFT = Ended(Reason.LEFT, "left the game", rejoin=False)
FULL = Ended(Reason.FULL, "the server is full: it has no free base", rejoin=True)


def silence(seconds: float) -> Ended:
    message = f"no answer for {seconds:g} s: is an Xpilot server running at that address?"
    return Ended(Reason.SILENCE, message, rejoin=True)


def garbled(detail: str) -> Ended:
    message = f"cannot read what the server sends ({detail}): is it a stock Xpilot 4.5.5?"
    return Ended(Reason.GARBLED, message, rejoin=True)


def refusal(status: int, nick: str, returning: bool) -> Ended:
    match status:
        case Status.GAME_FULL | Status.TEAM_FULL:
            return FULL
        case Status.LOCKED:
            message = (
                "the server is locked, or has too many clients from this address"
                " (its option -maxClientsPerIP 0 lifts that limit)"
            )
            return Ended(Reason.LOCKED, message, rejoin=True)
        case Status.NAME_IN_USE:
            # On a return it is most likely our own lost ship, which the server drops in 30 s.
            message = f"the name {nick} is taken on the server: choose another"
            return Ended(Reason.NAME_TAKEN, message, rejoin=returning)
        case Status.BAD_VERSION:
            message = "the server speaks another version of the protocol: use Xpilot 4.5.5"
            return Ended(Reason.WRONG_VERSION, message, rejoin=False)
    return Ended(Reason.REFUSED, f"the server refused entry with status {status}", rejoin=False)


def farewell(reason: str, nick: str, returning: bool) -> Ended:
    if reason == "client quit":
        return LEFT
    if reason == "kicked out":
        return Ended(Reason.KICKED, "kicked out by the server's operator", rejoin=False)
    if reason.startswith(("server exiting", "shutting down")):
        return Ended(Reason.SERVER_CLOSED, f"the server has closed: {reason!r}", rejoin=True)
    if reason == "Name already in use":
        return refusal(Status.NAME_IN_USE, nick, returning)
    if reason in ("Not enough bases for players", "Can't pick team"):
        return FULL
    return Ended(Reason.DROPPED, f"the server dropped the connection: {reason!r}", rejoin=True)
