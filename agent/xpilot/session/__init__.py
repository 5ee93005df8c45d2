"""One player's visit to a server, from first contact to leaving."""
