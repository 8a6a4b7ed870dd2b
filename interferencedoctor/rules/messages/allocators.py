"""The messages with which a memory allocator ends the process."""

from .message import Message

_PRELOAD = "If LD_PRELOAD names an allocator, unset it."
_FIRST = "If a package brings its own allocator, import it first, or preload that allocator."

MESSAGES = (
    # The strings of glibc's libc.so.6.
    Message(
        name="invalid-free",
        mechanism="allocator",
        cue="(): invalid pointer",
        pattern=r"(?:free|munmap_chunk|realloc)\(\): invalid pointer",
        meaning="The C library was asked to free memory that it had not given out. Two allocators "
        "or two copies of a library can cause that, and so can a plain bug in native code.",
        cures=(_PRELOAD, _FIRST, "Import the native packages in another order."),
    ),
    *(
        Message(
            name="damaged-heap",
            mechanism="allocator",
            cue=cue,
            pattern=pattern,
            meaning="The C library found its heap damaged, by native code that ran earlier. "
            "Two copies of a library that share objects can cause that, and so can a plain bug.",
            cures=("Import the native packages in another order, or upgrade them.", _PRELOAD),
        )
        for cue, pattern in (
            ("double free ", r"double free (?:or corruption|detected in tcache)"),
            ("corrupted ", r"corrupted (?:size vs\. prev_size|double-linked list|top size)"),
            ("(): invalid ", r"(?:free|malloc|realloc)\(\): invalid (?:next )?size"),
        )
    ),
    # gperftools' tcmalloc.
    Message(
        name="invalid-free",
        mechanism="allocator",
        cue="Attempt to free invalid pointer",
        pattern=r"Attempt to free invalid pointer",
        meaning="The allocator tcmalloc was asked to free memory that it had not given out. "
        "That happens when it loads after another allocator has been in use.",
        cures=("Name tcmalloc in LD_PRELOAD, or use a build without it.", _FIRST),
    ),
    # The strings of libjemalloc.so.
    Message(
        name="jemalloc-page-size",
        mechanism="allocator",
        cue="Unsupported system page size",
        pattern=r"Unsupported system page size",
        meaning="A copy of jemalloc was built for smaller memory pages than this kernel uses.",
        cures=("Upgrade the package that brings it, or build it on this machine.", _PRELOAD),
        proof="`getconf PAGESIZE` prints more than 4096.",
    ),
)
