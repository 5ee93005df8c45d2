"""Each way in which a connection ends: its message, and whether to come back."""

from collections.abc import Mapping

from agent.xpilot.codec.contact import ReplyStatus
from agent.xpilot.codec.server_map import ServerMap
from agent.xpilot.session.events import Disconnected, DisconnectReason

LEFT = Disconnected(DisconnectReason.LEFT, "left the game", rejoin=False)
FULL = Disconnected(DisconnectReason.FULL, "the server is full: it has no free base", rejoin=True)
BUSY = Disconnected(
    DisconnectReason.BUSY,
    "the server admits two players at a time from one address, and others are ahead in its queue",
    rejoin=True,
)


def name_taken(nick: str, returning: bool) -> Disconnected:
    """On a return it is most likely our own lost ship, which the server drops in 30 s."""
    message = f"the name {nick} is taken on the server: choose another"
    return Disconnected(DisconnectReason.NAME_TAKEN, message, rejoin=returning)


def no_team(server_map: ServerMap, options: Mapping[str, str]) -> Disconnected:
    """The server has a free base, or it would have kept us queueing, but only for its robots."""
    robot_team = options.get("robotTeam", "0")
    message = (
        f"the server plays in teams, and its only free bases belong to team {robot_team},"
        " which it keeps for robots: start it with +teamPlay or +reserveRobotTeam"
    )
    may_change = any(str(team) != robot_team for team in server_map.base_teams)
    return Disconnected(DisconnectReason.NO_TEAM, message, rejoin=may_change)


def silence(seconds: float) -> Disconnected:
    message = f"no answer for {seconds:g} s: is an Xpilot server running at that address?"
    return Disconnected(DisconnectReason.SILENCE, message, rejoin=True)


def garbled(detail: str) -> Disconnected:
    message = f"cannot read what the server sends ({detail}): is it a stock Xpilot 4.5.5?"
    return Disconnected(DisconnectReason.GARBLED, message, rejoin=True)


def refusal(status: int) -> Disconnected:
    match status:
        case ReplyStatus.GAME_FULL | ReplyStatus.TEAM_FULL:
            return FULL
        case ReplyStatus.LOCKED:
            message = (
                "the server is locked, or has too many clients from this address"
                " (its option -maxClientsPerIP 0 lifts that limit)"
            )
            return Disconnected(DisconnectReason.LOCKED, message, rejoin=True)
        case ReplyStatus.BAD_VERSION:
            message = "the server speaks another version of the protocol: use Xpilot 4.5.5"
            return Disconnected(DisconnectReason.WRONG_VERSION, message, rejoin=False)
    return Disconnected(
        DisconnectReason.REFUSED, f"the server refused entry with status {status}", rejoin=False
    )


def quit_packet(reason: str, nick: str, returning: bool) -> Disconnected:
    if reason == "client quit":
        return LEFT
    if reason == "kicked out":
        return Disconnected(
            DisconnectReason.KICKED, "kicked out by the server's operator", rejoin=False
        )
    if reason.startswith(("server exiting", "shutting down")):
        return Disconnected(
            DisconnectReason.SERVER_CLOSED, f"the server has closed: {reason!r}", rejoin=True
        )
    if reason == "Name already in use":
        return name_taken(nick, returning)
    if reason == "Not enough bases for players":
        return FULL
    return Disconnected(
        DisconnectReason.DROPPED, f"the server dropped the connection: {reason!r}", rejoin=True
    )
