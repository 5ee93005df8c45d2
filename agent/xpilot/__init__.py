"""An ordinary player on an unmodified Xpilot 4.5.5 server.

Codec:   wire, contact, commands, world, frames, stream
Logic:   events, endings, referee, client
Shell:   connection, server, lockstep
Pilots:  cockpit, terrain, missions, flyer, attempt (these and the next need numba)
Arenas:  arenas, remote, private
"""
