"""ZeroMQ sockets, the links over them, and their keys."""
