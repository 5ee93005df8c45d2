"""The built-in pilots: one file each, written as users write theirs."""
