"""Everything that depends on the operating system. No other code asks which one this is.

`interface.System` lists what may differ, and `current.system` is the one for this machine.
Each system has a folder, and `posix.py` holds what Linux and macOS share.

This file imports nothing, because the keeper of a view has only the standard library.
"""
