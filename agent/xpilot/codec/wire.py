"""What all of Xpilot's packets share: big-endian fields, zero-ended text and no lengths."""

from struct import Struct
from typing import Any


class DamagedError(ValueError):
    """Bytes from the server do not follow the protocol."""


class TruncatedError(DamagedError):
    """The bytes end early. That damages a datagram, whereas a stream just has more to come."""


class PacketReader:
    """A cursor over received bytes."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.position = 0

    def take(self, count: int) -> bytes:
        if count < 0:
            raise DamagedError(f"a length of {count}")
        start = self.position
        if start + count > len(self._data):
            raise TruncatedError("a packet is cut short")
        self.position += count
        return self._data[start : self.position]

    def byte(self) -> int:
        start = self.position
        if start >= len(self._data):
            raise TruncatedError("a packet is cut short")
        self.position = start + 1
        return self._data[start]

    def fields(self, layout: Struct) -> tuple[Any, ...]:
        return layout.unpack(self.take(layout.size))

    def text(self) -> str:
        end = self._data.find(0, self.position)
        if end < 0:
            raise TruncatedError("a text has no end")
        start, self.position = self.position, end + 1
        return self._data[start:end].decode("latin-1")


def texts(*values: str) -> bytes:
    return b"".join(value.encode("latin-1") + b"\0" for value in values)
