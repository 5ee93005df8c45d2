"""The compiled frame loop, and the records that it works on. `Games` is the way in."""
