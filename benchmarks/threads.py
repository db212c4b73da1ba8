"""How build, reevaluate and cut scale with the cores: python benchmarks/threads.py"""

import images
from timing import best_time, hardware, header, row, size_name

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.tiles.threads import thread_count


def seconds(relief, threads):
    def segment():
        return sw.build_hierarchy(relief).reevaluate(sw.Germs(measure="volume")).cut(regions=100)

    with sw.using_threads(threads):
        segment()
        return best_time(segment)


if __name__ == "__main__":
    counts = [2**power for power in range(thread_count().bit_length())]
    print(hardware())
    header("ms, by threads", *counts)
    for base, shape in (
        ((2048,) * 2, (2048,) * 2),
        ((2048,) * 2, (8192,) * 2),
        ((256,) * 3, (256,) * 3),
        ((256,) * 3, (512,) * 3),
    ):
        relief = images.mirrored(images.cell_walls(base)[0], shape)
        row(size_name(shape), *(f"{seconds(relief, count) * 1e3:,.0f}" for count in counts))
