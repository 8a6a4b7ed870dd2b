"""PyAV: FFmpeg's frame threads."""

from __future__ import annotations

from typing import Any, Callable

NAME = "av"
TITLE = "PyAV"
PACKAGES = ["pyav"]
MEDIA = {"video": "decode"}


def _clip() -> Any:
    import io
    import random

    import av

    clip, generator = io.BytesIO(), random.Random(0)
    picture = bytes(generator.randrange(256) for _ in range(40009)) * 9
    with av.open(clip, "w", format="avi") as container:
        stream = container.add_stream("mpeg4", rate=25)
        stream.width, stream.height, stream.pix_fmt = 640, 360, "yuv420p"
        for shift in range(12):
            frame = av.VideoFrame(640, 360, "yuv420p")
            for plane in frame.planes:
                plane.update(picture[shift : shift + plane.buffer_size])
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    clip.seek(0)
    return clip


def work_decode(context: Any) -> Callable[[], Any]:
    """PyAV decoding (12 frames)"""
    import itertools

    import av

    container = av.open(context.video or _clip())
    stream = container.streams.video[0]
    stream.thread_type = "AUTO"
    with_data = (packet for packet in container.demux(stream) if packet.size)
    packets = list(itertools.islice(with_data, 12))

    def call() -> int:
        decoder = container.streams.video[0].codec_context
        frames = sum(len(decoder.decode(packet)) for packet in [*packets, None])
        if hasattr(decoder, "flush_buffers"):
            decoder.flush_buffers()
        else:
            container.seek(0)
        return frames

    return call
