"""One visit to a server, from first contact to leaving, with no socket and no clock."""

from collections.abc import Mapping
from enum import Enum, auto
from math import inf
from typing import NamedTuple

from agent.xpilot.codec import commands, contact
from agent.xpilot.codec.commands import PlayerInput
from agent.xpilot.codec.contact import Reply, ReplyStatus, Request
from agent.xpilot.codec.frames import QuitPacket, ServerFrame, StreamSlice, decode_datagram
from agent.xpilot.codec.server_map import ServerMap
from agent.xpilot.codec.stream import ReliableStream, ServerPlayer, StreamRecord
from agent.xpilot.codec.wire import DamagedError
from agent.xpilot.session.events import (
    ClientEvent,
    Disconnected,
    DisconnectReason,
    Joined,
    Roster,
    Spawned,
)
from arena.bots.wire import Key

PATIENCE = 10.0  # seconds without progress before giving up
_REPEAT_AFTER = 0.25
_QUIT_PATIENCE = 1.0
# A server adds no messages, so no news of deaths, to a frame of this many bytes. After a run of
# such frames the client narrows its view until the messages have caught up.
_FULL_FRAME_BYTES = 1024
_MAX_FULL_FRAMES = 16
_NARROW_VIEW = commands.NARROW_VIEW, commands.NARROW_VIEW
_MAX_OBJECT_ACKS = 64  # in a datagram; the rest come again
# The option list has no end mark. It is asked for again until these, one from each of its
# datagrams, have arrived.
_AWAITED_OPTIONS = frozenset({"shotSpeed", "maxPauseTime"})
_REFUSALS: dict[int, tuple[DisconnectReason, bool]] = {  # with whether to try again
    ReplyStatus.GAME_FULL: (DisconnectReason.FULL, True),
    ReplyStatus.TEAM_FULL: (DisconnectReason.FULL, True),
    ReplyStatus.LOCKED: (DisconnectReason.LOCKED, True),
    ReplyStatus.BAD_VERSION: (DisconnectReason.WRONG_VERSION, False),
}


class ClientPhase(Enum):
    OPTIONS = auto()
    QUEUE = auto()
    SETUP = auto()
    LOGIN = auto()
    PLAYING = auto()
    LEAVING = auto()
    ENDED = auto()


class Datagram(NamedTuple):
    port: int  # the server's
    data: bytes


class XpilotClient:
    """Give it datagrams (`receive`) and the time (`expire`), and send what `outgoing` returns.

    With no `team`, a server that has teams chooses. `options` from an earlier visit save asking for
    them. `returning` says that a ship of this name on the server may be our own, left over.
    """

    def __init__(
        self,
        nick: str,
        contact_port: int,
        now: float,
        *,
        team: int | None = None,
        options: Mapping[str, str] | None = None,
        returning: bool = False,
    ) -> None:
        self.nick = nick
        self.options = dict(options or {})
        self.phase = ClientPhase.OPTIONS if options is None else ClientPhase.QUEUE
        self.server_map: ServerMap | None = None
        self.roster: Roster | None = None
        self.frame_number = 0
        self.key_sequence = 0  # compare with ServerFrame.key_echo to find late controls
        self.held = False  # while it is, the client stops one step short of play
        self._team = team
        self._contact_port = contact_port
        self._game_port = 0
        self._returning = returning
        self._progress_at = now
        self._stall: Disconnected | None = None  # what is known of why there is no progress
        self._repeat_at = -inf
        self._stream = ReliableStream()
        self._stamp_to_ack: int | None = None
        self._controls = PlayerInput()
        self._once = b""  # packets for the next datagram alone
        self._object_acks = b""
        self._keys_due = False
        self._name_in_doubt = False
        self._full_frames = 0
        self.alive = False
        self._self_destructing = False
        self._lines_said = 0
        self._view = commands.VIEW, commands.VIEW

    def control(self, controls: PlayerInput) -> None:
        self._controls = controls
        if controls.turn:
            self._once += commands.turn(controls.turn)
        if controls.pointer_moves:
            self._once += b"".join(map(commands.pointer_move, controls.pointer_moves))
        if controls.chat:
            self._lines_said += 1
            self._once += commands.talk(self._lines_said, controls.chat)
        self._keys_due = True

    def self_destruct(self) -> None:
        """Start the server's countdown of 150 frames, unless the ship is dead already."""
        self._self_destructing = self.alive

    def quit(self, now: float) -> None:
        if self.phase not in (ClientPhase.LEAVING, ClientPhase.ENDED):
            self._enter(ClientPhase.LEAVING, now)

    def receive(self, datagram: Datagram, now: float) -> list[ClientEvent]:
        """A damaged datagram counts as lost, and one from a strange port is ignored."""
        if self.phase is ClientPhase.ENDED:
            return []
        try:
            if datagram.port == self._contact_port:
                return self._on_reply(contact.decode_reply(datagram.data), now)
            if datagram.port == self._game_port:
                is_full = len(datagram.data) >= _FULL_FRAME_BYTES
                self._full_frames = (self._full_frames + 1) * is_full
                return self._on_parts(decode_datagram(datagram.data, self.server_map), now)
        except DamagedError as error:
            self._stall = DisconnectReason.GARBLED.event(error)
        return []

    def expire(self, now: float) -> list[ClientEvent]:
        """Give up if nothing has moved for too long. First `receive` all that is waiting."""
        waited = now - self._progress_at
        if self.phase is ClientPhase.LEAVING and waited >= _QUIT_PATIENCE:
            return self._end(DisconnectReason.LEFT.event(rejoin=False))
        if self.phase is not ClientPhase.ENDED and waited >= PATIENCE:
            return self._end(self._stall or DisconnectReason.SILENCE.event(PATIENCE))
        return []

    def outgoing(self, now: float) -> list[Datagram]:
        """What is due. In play that is one datagram, after any new frame or `control`."""
        if self.phase is ClientPhase.ENDED:
            return []
        ack = b""
        if self._stamp_to_ack is not None:
            ack = commands.acknowledge(self._stream.byte_count, self._stamp_to_ack)
            self._stamp_to_ack = None
        if self.phase is ClientPhase.PLAYING:
            due = ack or self._keys_due
            return [Datagram(self._game_port, ack + self._control_packets())] if due else []
        # The server judges a whole datagram by its state on arrival, so the ack travels alone.
        datagrams = [Datagram(self._game_port, ack)] if ack else []
        if self.held and self.phase is ClientPhase.LOGIN:
            self._progress(now)
        elif now >= self._repeat_at and (request := self._request()).port:
            self._repeat_at = now + _REPEAT_AFTER
            datagrams.append(request)
        return datagrams

    def _request(self) -> Datagram:
        match self.phase:
            case ClientPhase.OPTIONS:
                return Datagram(self._contact_port, contact.LIST_OPTIONS)
            case ClientPhase.QUEUE if self._name_in_doubt:
                return Datagram(self._contact_port, contact.LIST_PLAYERS)
            case ClientPhase.QUEUE:
                return Datagram(self._contact_port, contact.join_queue(self.nick, self._team))
            case ClientPhase.SETUP:
                return Datagram(self._game_port, commands.verify(self.nick))
            case ClientPhase.LOGIN:
                return Datagram(self._game_port, commands.PLAY)
        return Datagram(self._game_port, commands.QUIT)

    def _control_packets(self) -> bytes:
        """The whole state every time, so that neither a loss nor a respawn can undo any of it."""
        self.key_sequence += 1
        controls = self._controls
        keys = controls.other_keys
        if self.key_sequence % 2:  # a player whose keys never change gets paused
            keys += (Key.DUMMY,)
        if controls.thrust:
            keys += (Key.THRUST,)
        if controls.shield:
            keys += (Key.SHIELD,)
        elif controls.fire:  # the server ignores it for good if it goes down behind a shield
            keys += (Key.FIRE,)
        if self._self_destructing:
            keys += (Key.SELF_DESTRUCT,)
        view = self._view if self._full_frames < _MAX_FULL_FRAMES else _NARROW_VIEW
        amounts = controls.power, controls.turn_speed, controls.turn_resistance
        packets = commands.settings(view, *amounts) + self._object_acks
        packets += commands.keyboard(self.key_sequence, keys) + self._once
        self._once = self._object_acks = b""
        self._keys_due = False
        return packets

    def _on_reply(self, reply: Reply, now: float) -> list[ClientEvent]:
        match reply, self.phase:
            case Reply(Request.OPTIONS, ReplyStatus.OK, options), _:
                self.options.update(options)
                if self.phase is ClientPhase.OPTIONS and self.options.keys() >= _AWAITED_OPTIONS:
                    self._enter(ClientPhase.QUEUE, now)
            case Reply(_, ReplyStatus.NAME_IN_USE), ClientPhase.QUEUE:
                # The server also says so to the third player in its queue from one address.
                self._name_in_doubt, self._repeat_at = True, -inf
            case Reply(_, status), ClientPhase.OPTIONS | ClientPhase.QUEUE if status:
                reason, rejoin = _REFUSALS.get(status, (DisconnectReason.REFUSED, False))
                return self._end(reason.event(status, rejoin=rejoin))
            case Reply(Request.STATUS, _, nicks), ClientPhase.QUEUE if self._name_in_doubt:
                if self.nick.lower() in map(str.lower, nicks):
                    return self._end(self._name_taken())
                self._name_in_doubt, self._stall = False, DisconnectReason.BUSY.event()
            case Reply(Request.QUEUE), ClientPhase.QUEUE:
                # A full server does not refuse: it keeps us queueing.
                self._stall = DisconnectReason.FULL.event()
            case Reply(Request.ENTER, _, port), ClientPhase.QUEUE:
                self._game_port = port
                self._enter(ClientPhase.SETUP, now)
        return []

    def _on_parts(
        self, parts: list[ServerFrame | StreamSlice | QuitPacket], now: float
    ) -> list[ClientEvent]:
        news: list[ClientEvent] = []
        frames: list[ClientEvent] = []
        for part in parts:
            if isinstance(part, QuitPacket):
                return news + self._end(self._explain(part))
            if self.phase is ClientPhase.LEAVING:
                continue
            if isinstance(part, ServerFrame):
                frames += self._on_frame(part, now)
                continue
            try:
                news += self._on_slice(part, now)
            except DamagedError as error:
                return news + self._end(DisconnectReason.GARBLED.event(error))
        return news + frames

    def _explain(self, packet: QuitPacket) -> Disconnected:
        match packet.reason:
            case "client quit":
                return DisconnectReason.LEFT.event(rejoin=False)
            case "kicked out":
                return DisconnectReason.KICKED.event(rejoin=False)
            case "Name already in use":
                return self._name_taken()
            case "Not enough bases for players":
                return DisconnectReason.FULL.event()
            case "Can't pick team" if self.server_map:  # its only free bases are for robots
                robot_team = self.options.get("robotTeam", "0")
                may_change = any(str(team) != robot_team for team in self.server_map.base_teams)
                return DisconnectReason.NO_TEAM.event(robot_team, rejoin=may_change)
            case words if words.startswith(("server exiting", "shutting down")):
                return DisconnectReason.SERVER_CLOSED.event(words)
        return DisconnectReason.DROPPED.event(packet.reason)

    def _name_taken(self) -> Disconnected:
        """On a return it is most likely our own lost ship, which the server drops in 30 s."""
        return DisconnectReason.NAME_TAKEN.event(self.nick, rejoin=self._returning)

    def _on_frame(self, frame: ServerFrame, now: float) -> list[ClientEvent]:
        if not self.roster or frame.number <= self.frame_number:
            return []
        self.frame_number = frame.number
        self._progress(now)
        self._keys_due = True
        if ours := frame.ships.pop(self.roster.me.id, None):
            frame.shielded = ours.shielded
        if frame.map_objects:
            self._object_acks = b"".join(
                commands.acknowledge_object(kind, index, frame.number)
                for kind, index in frame.map_objects[:_MAX_OBJECT_ACKS]
            )
        was_alive = self.alive
        if frame.own:
            self.alive = frame.own.alive
            self._self_destructing &= self.alive
        if was_alive or not self.alive:
            return [frame]
        return [Spawned(frame.number), frame]

    def _on_slice(self, piece: StreamSlice, now: float) -> list[ClientEvent]:
        self._stamp_to_ack = piece.stamp
        held = self._stream.byte_count
        records = self._stream.feed(piece)
        if self._stream.byte_count > held:
            self._progress(now)
        return [event for record in records for event in self._on_record(record, now)]

    def _on_record(self, record: StreamRecord, now: float) -> list[ClientEvent]:
        if self.roster:
            return self.roster.handle(record, self.frame_number)
        match record:
            case ServerMap():
                self.server_map = record
                if record.wraps:  # a view wider than the map shows nothing across its edges
                    width, height = record.pixels
                    self._view = min(commands.VIEW, width), min(commands.VIEW, height)
                self._enter(ClientPhase.LOGIN, now)
            case ServerPlayer() if self.server_map:  # the first is our own
                self.roster = Roster(record)
                self._enter(ClientPhase.PLAYING, now)
                return [Joined(record, self.server_map, self.options)]
        return []

    def _progress(self, now: float) -> None:
        self._progress_at, self._stall = now, None

    def _enter(self, phase: ClientPhase, now: float) -> None:
        self.phase, self._repeat_at = phase, -inf
        self._progress(now)

    def _end(self, disconnect: Disconnected) -> list[ClientEvent]:
        self.phase = ClientPhase.ENDED
        return [disconnect]
