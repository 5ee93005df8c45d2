"""A message on the wire: one frame, holding the msgpack array [version, fields]."""

from typing import Annotated, Any, Generic, TypeVar

import msgpack
from pydantic import Field, TypeAdapter, ValidationError

from protocol.messages import MAX_MEASURES, MAX_POPULATION, Record, ToAgent, ToLearner

VERSION = 3

M = TypeVar("M")


class MessageError(Exception):
    """The peer sent something that is not a valid message."""


class VersionError(MessageError):
    pass


def encode(message: Record) -> bytes:
    frame: bytes = msgpack.packb((VERSION, message.model_dump()))
    return frame


class Decoder(Generic[M]):
    def __init__(self, kinds: Any, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._messages: TypeAdapter[M] = TypeAdapter(Annotated[kinds, Field(discriminator="kind")])

    def decode(self, frame: bytes) -> M:
        if len(frame) > self.max_bytes:
            raise MessageError(f"{len(frame)} bytes, where the limit is {self.max_bytes}")
        try:
            version, fields = msgpack.unpackb(
                frame, use_list=False, max_array_len=MAX_POPULATION, max_map_len=MAX_MEASURES
            )
        except (ValueError, TypeError, msgpack.UnpackException) as error:
            raise MessageError(f"not a palpilot message ({type(error).__name__})") from None
        if type(version) is not int:
            raise MessageError("not a palpilot message (no version)")
        if version != VERSION:
            raise VersionError(f"protocol version {version} meets version {VERSION}")
        try:
            return self._messages.validate_python(fields)
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            place = ".".join(str(part) for part in first["loc"])
            raise MessageError(ascii(f"{place[:100]}: {first['type']}")) from None


TO_LEARNER = Decoder[ToLearner](ToLearner, max_bytes=2_500_000)
TO_AGENT = Decoder[ToAgent](ToAgent, max_bytes=10_000_000)
