"""One visit to a server, from first contact to farewell, with no socket and no clock."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from math import inf
from typing import NamedTuple

from agent.xpilot.codec import commands, contact
from agent.xpilot.codec.commands import Controls, Key
from agent.xpilot.codec.frames import Farewell, Frame, Slice, decode_datagram
from agent.xpilot.codec.stream import Player, Record, Stream
from agent.xpilot.codec.wire import DamagedError
from agent.xpilot.codec.world import World
from agent.xpilot.session import endings
from agent.xpilot.session.events import Ended, Event, Joined, Spawned
from agent.xpilot.session.referee import Referee

PATIENCE = 10.0  # seconds without progress before giving up
_REPEAT_AFTER = 0.25
_QUIT_PATIENCE = 1.0
_SHIELD_TAP_FRAMES = 3  # so that a lost datagram or two do no harm
_NICK = re.compile(r"[A-Z]([ -~]{0,13}[!-~])?")
# The option list has no end mark. It is asked for again until these, one from each of its
# datagrams, have arrived.
_OPTION_LANDMARKS = frozenset({"shotSpeed", "maxPauseTime"})


class Phase(Enum):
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


class Client:
    """Give it datagrams (`receive`) and the time (`expire`), and send what `outgoing` returns.

    `options` from an earlier visit save asking for them. `returning` says that a ship of this
    name on the server may be our own, left over.
    """

    def __init__(
        self,
        nick: str,
        contact_port: int,
        now: float,
        *,
        options: Mapping[str, str] | None = None,
        returning: bool = False,
        patience: float = PATIENCE,
    ) -> None:
        if not _NICK.fullmatch(nick):
            raise ValueError(
                f"{nick!r} is no Xpilot name: use 1 to 15 ASCII characters,"
                " with a capital letter first and no space last"
            )
        self.nick = nick
        self.options = dict(options or {})
        self.phase = Phase.OPTIONS if options is None else Phase.QUEUE
        self.world: World | None = None
        self.referee: Referee | None = None
        self.frame_number = 0
        self.key_sequence = 0  # compare with Frame.key_echo to find late controls
        self.missed_frames = 0
        self._contact_port = contact_port
        self._game_port = 0
        self._returning = returning
        self._patience = patience
        self._progress_at = now
        self._stall: Ended | None = None  # what is known of why there is no progress
        self._repeat_at = -inf
        self._stream = Stream()
        self._stamp_to_ack: int | None = None
        self._controls = Controls()
        self._turn = 0
        self._keys_due = False
        self._alive = False
        self._self_destructing = False
        self._shield_key_until = 0

    def control(self, controls: Controls) -> None:
        self._controls = controls
        self._turn = controls.turn
        self._keys_due = True

    def self_destruct(self) -> None:
        """Start the server's countdown of 150 frames, unless the ship is dead already."""
        self._self_destructing = self._alive

    def quit(self, now: float) -> None:
        if self.phase not in (Phase.LEAVING, Phase.ENDED):
            self._enter(Phase.LEAVING, now)

    def receive(self, datagram: Datagram, now: float) -> list[Event]:
        """A damaged datagram counts as lost, and one from a strange port is ignored."""
        if self.phase is Phase.ENDED:
            return []
        try:
            if datagram.port == self._contact_port:
                return self._on_reply(contact.decode_reply(datagram.data), now)
            if datagram.port == self._game_port:
                return self._on_parts(decode_datagram(datagram.data, self.world), now)
        except DamagedError as error:
            self._stall = endings.garbled(str(error))
        return []

    def expire(self, now: float) -> list[Event]:
        """Give up if nothing has moved for too long. First `receive` all that is waiting."""
        waited = now - self._progress_at
        if self.phase is Phase.LEAVING and waited >= _QUIT_PATIENCE:
            return self._end(endings.LEFT)
        if self.phase is not Phase.ENDED and waited >= self._patience:
            return self._end(self._stall or endings.silence(self._patience))
        return []

    def outgoing(self, now: float) -> list[Datagram]:
        """What is due. In play that is one datagram, after any new frame or `control`."""
        if self.phase is Phase.ENDED:
            return []
        ack = b""
        if self._stamp_to_ack is not None:
            ack = commands.acknowledge(self._stream.byte_count, self._stamp_to_ack)
            self._stamp_to_ack = None
        if self.phase is Phase.PLAYING:
            due = ack or self._keys_due
            return [Datagram(self._game_port, ack + self._control_packets())] if due else []
        # The server judges a whole datagram by its state on arrival, so the ack travels alone.
        datagrams = [Datagram(self._game_port, ack)] if ack else []
        if now >= self._repeat_at and (request := self._request()).port:
            self._repeat_at = now + _REPEAT_AFTER
            datagrams.append(request)
        return datagrams

    def _request(self) -> Datagram:
        match self.phase:
            case Phase.OPTIONS:
                return Datagram(self._contact_port, contact.LIST_OPTIONS)
            case Phase.QUEUE:
                return Datagram(self._contact_port, contact.join_queue(self.nick))
            case Phase.SETUP:
                return Datagram(self._game_port, commands.verify(self.nick))
            case Phase.LOGIN:
                return Datagram(self._game_port, commands.PLAY)
        return Datagram(self._game_port, commands.QUIT)

    def _control_packets(self) -> bytes:
        """The whole state every time, so that neither a loss nor a respawn can undo any of it."""
        self.key_sequence += 1
        keys: tuple[Key, ...] = ()
        if self.key_sequence % 2:  # a player whose keys never change gets paused
            keys += (Key.DUMMY,)
        if self._controls.thrust:
            keys += (Key.THRUST,)
        if self.frame_number < self._shield_key_until:
            keys += (Key.SHIELD,)
        elif self._controls.fire:
            keys += (Key.FIRE,)
        if self._self_destructing:
            keys += (Key.SELF_DESTRUCT,)
        turn = commands.turn(self._turn) if self._turn else b""
        self._turn, self._keys_due = 0, False
        return (
            commands.SETTINGS
            + commands.power(self._controls.power)
            + commands.keyboard(self.key_sequence, keys)
            + turn
        )

    def _on_reply(self, reply: contact.Reply, now: float) -> list[Event]:
        match reply, self.phase:
            case contact.OptionList(options), _:
                self.options.update(options)
                if self.phase is Phase.OPTIONS and self.options.keys() >= _OPTION_LANDMARKS:
                    self._enter(Phase.QUEUE, now)
            case contact.Refused(status), Phase.OPTIONS | Phase.QUEUE:
                return self._end(endings.refusal(status, self.nick, self._returning))
            case contact.Queued(), Phase.QUEUE:
                self._stall = endings.FULL  # a full server does not refuse: it keeps us queueing
            case contact.Admitted(port), Phase.QUEUE:
                self._game_port = port
                self._enter(Phase.SETUP, now)
        return []

    def _on_parts(self, parts: list[Frame | Slice | Farewell], now: float) -> list[Event]:
        news: list[Event] = []
        sights: list[Event] = []
        for part in parts:
            if isinstance(part, Farewell):
                ending = endings.farewell(part.reason, self.nick, self._returning)
                return news + self._end(ending)
            if self.phase is Phase.LEAVING:
                continue
            if isinstance(part, Frame):
                sights += self._on_frame(part, now)
                continue
            try:
                news += self._on_slice(part, now)
            except DamagedError as error:
                return news + self._end(endings.garbled(str(error)))
        return news + sights

    def _on_frame(self, frame: Frame, now: float) -> list[Event]:
        if not self.referee or frame.number <= self.frame_number:
            return []
        if self.frame_number:
            self.missed_frames += frame.number - self.frame_number - 1
        self.frame_number = frame.number
        self._progress(now)
        self._keys_due = True
        frame.ships.pop(self.referee.me.id, None)
        was_alive = self._alive
        if frame.own:
            self._alive = frame.own.alive
            self._self_destructing &= self._alive
        if was_alive or not self._alive:
            return [frame]
        if self.options.get("playerStartsShielded") == "yes":
            # A shield blocks the gun, and stays up until its key is pressed and let go.
            self._shield_key_until = frame.number + _SHIELD_TAP_FRAMES
        return [Spawned(frame.number), frame]

    def _on_slice(self, piece: Slice, now: float) -> list[Event]:
        self._stamp_to_ack = piece.stamp
        held = self._stream.byte_count
        records = self._stream.feed(piece)
        if self._stream.byte_count > held:
            self._progress(now)
        return [event for record in records for event in self._on_record(record, now)]

    def _on_record(self, record: Record, now: float) -> list[Event]:
        if self.referee:
            return self.referee.hear(record, self.frame_number)
        match record:
            case World():
                self.world = record
                self._enter(Phase.LOGIN, now)
            case Player() if self.world:  # the first is our own
                self.referee = Referee(record)
                self._enter(Phase.PLAYING, now)
                return [Joined(record, self.world, self.options)]
        return []

    def _progress(self, now: float) -> None:
        self._progress_at, self._stall = now, None

    def _enter(self, phase: Phase, now: float) -> None:
        self.phase, self._repeat_at = phase, -inf
        self._progress(now)

    def _end(self, ending: Ended) -> list[Event]:
        self.phase = Phase.ENDED
        return [ending]
