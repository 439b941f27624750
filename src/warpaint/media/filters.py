"""FFmpeg's filters, one at a time."""

from fractions import Fraction

import av
import av.filter

TICK = Fraction(1, 100)  # seconds: the unit of times in a graph, which is also that of a GIF


def filter_graph(name: str, settings: str, *examples: av.VideoFrame) -> tuple:
    """One filter's graph, then an input for each example."""
    graph = av.filter.Graph()
    node = graph.add(name, settings)
    inputs = [
        graph.add_buffer(width=like.width, height=like.height, format=like.format, time_base=TICK)
        for like in examples
    ]
    for index, source in enumerate(inputs):
        source.link_to(node, 0, index)
    node.link_to(graph.add("buffersink"))
    graph.configure()
    return graph, *inputs


def filtered(name: str, settings: str, *frames: av.VideoFrame) -> list[av.VideoFrame]:
    """All that a filter makes of a few frames."""
    graph, source = filter_graph(name, settings, frames[0])
    for frame in (*frames, None):
        source.push(frame)
    made = []
    while True:
        try:
            made.append(graph.vpull())
        except av.EOFError:
            return made
