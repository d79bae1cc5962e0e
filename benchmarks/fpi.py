"""Penetrant inspection on simulated 20 MP frames, with no network unless a row says so."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.measure import Row, keep_freed_memory, peak_mb, side_by_side
from fluxglow.domain.examination import Expectation
from fluxglow.domain.frame import Frame, Pixels
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.fpi.network import STRIDE, Windows
from fluxglow.methods.fpi.settings import NETWORK_GRAPH
from fluxglow.runtime.cores import on_all_cores

FULL = (5472, 3648)
ROUNDS = 15


# Training and the peers are imported where they are used, so that the process whose memory is measured holds
# what a station would.
def _plate(seed: int, cracks: int, distractors: int = 300):
    from fluxglow_training.simulate.fpi import render_plate

    return render_plate(np.random.default_rng(seed), cracks=cracks, size=FULL, distractors=distractors)


def _part(distractors: int = 300):
    return _plate(101, 3, distractors)


def _save(plate, stem: Path) -> None:
    import tifffile

    tifffile.imwrite(stem.with_suffix(".tif"), plate.pixels)
    stem.with_suffix(".jpg").write_bytes(plate.jpeg())
    cv2.imwrite(str(stem.with_suffix(".png")), plate.mask * np.uint8(255))


def _train(folder: Path, out: Path, *, network: bool = False) -> None:
    from fluxglow_training.datasets.load import load_fpi
    from fluxglow_training.export import write_model
    from fluxglow_training.fpi.backbone import DEFAULT_BACKBONE, load_backbone
    from fluxglow_training.fpi.train import train_fpi

    plates, backbone = load_fpi(folder), load_backbone(DEFAULT_BACKBONE) if network else None
    write_model(out, train_fpi(plates, 0, paper=False, backbone=backbone), plates, 0)


def _label(folder: Path, suffix: str, count: int) -> None:
    lines = ["image,mask,specimen", *(f"{n}.{suffix},{n}.png,{n}" for n in range(count))]
    (folder / "labels.csv").write_text("\n".join(lines))


def full_size_models(folder: Path) -> dict[str, Path]:
    """One for 16-bit TIFF and one for JPEG. Also leaves part.tif and part.jpg, which neither has seen."""
    _save(_part(), folder / "part")
    for number in range(6):
        _save(_plate(number, 20), folder / str(number))
    for suffix in ("tif", "jpg"):
        _label(folder, suffix, 6)
        _train(folder, folder / f"{suffix}.model")
    return {suffix: folder / f"{suffix}.model" for suffix in ("tif", "jpg")}


def _scikit_pipeline(pixels: Pixels, mask: Pixels) -> Callable[[], object]:
    """The paper's threshold, `regionprops` and 100 trees, with no frame checks and no sizing."""
    from skimage.color import rgb2gray
    from skimage.measure import label, regionprops
    from sklearn.ensemble import RandomForestClassifier

    def regions():
        found = regionprops(label(rgb2gray(pixels) > 1000 / 65535), pixels)
        shapes = ([r.area, r.eccentricity, r.axis_major_length] for r in found)
        light = ([*r.intensity_mean, *r.intensity_std, *r.intensity_max] for r in found)
        return found, [shape + levels for shape, levels in zip(shapes, light, strict=True)]

    found, rows = regions()
    forest = RandomForestClassifier(100, random_state=0).fit(rows, [mask[r.slice].any() for r in found])
    return lambda: forest.predict_proba(regions()[1])


def _examining(pipeline: InspectionPipeline, frame: Frame) -> Callable[[], object]:
    """A refused frame is quick, so make sure that this one is not."""
    finding = pipeline.inspect_frame(frame)
    assert finding.measures, finding.reasons
    return lambda: pipeline.inspect_frame(frame)


def _beside_scikit(work: str, model: Path, stem: Path, aim: str) -> list[Row]:
    """For a process of its own. The peer gains most from the memory that is kept, since it uses most."""
    keep_freed_memory()
    frame, mask = read_frame(stem.with_suffix(".tif")), read_frame(stem.with_suffix(".png")).pixels
    both = _examining(InspectionPipeline.load(model), frame), _scikit_pipeline(frame.pixels, mask)
    elapsed = side_by_side(*both, ROUNDS)
    cv2.setNumThreads(1)  # its idle threads spin, and that would count
    cpu = side_by_side(*both, ROUNDS, time.process_time)
    return [
        Row(name, ours, "scikit-image and scikit-learn", peer, "ms", own_aim)
        for name, (ours, peer), own_aim in ((work, elapsed, aim), (f"{work}, in CPU time", cpu, ""))
    ]


def _two_in_flight(model: Path, image: Path) -> float:
    pipeline = InspectionPipeline.load(model)
    with ThreadPoolExecutor(2) as pool:
        assert all(finding.measures for finding in pool.map(pipeline.inspect_file, [image] * 12))
    return peak_mb()


def _training_cost(folder: Path) -> tuple[float, float]:
    import fluxglow_training.fpi.train  # noqa: F401  (imported before the clock starts)

    start = time.perf_counter()
    _train(folder, folder / "fpi.model")
    return time.perf_counter() - start, peak_mb()


def _in_new_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _flooded(plate) -> Frame:
    """With 40,000 more specks, too small to change the frame's brightness much."""
    pixels, rng = plate.pixels.copy(), np.random.default_rng(0)
    y, x = (2 * rng.integers(side // 2, size=40_000) for side in pixels.shape[:2])
    for down, across in np.ndindex(2, 2):
        pixels[y + down, x + across] = (900, 2000, 240)
    return Frame(pixels)


def _network_rows(folder: Path) -> Iterator[Row]:
    _label(folder, "tif", 6)
    _train(folder, model := folder / "network.model", network=True)
    work = "FPI with the network, decoded 20 MP frame to verdict"
    yield from _in_new_process(_beside_scikit, work, model, folder / "part", "2 or more")
    pipeline, frame = InspectionPipeline.load(model), read_frame(folder / "part.tif")
    # In tiles, as the whole would take gigabytes.
    size, grid = (FULL[1] // STRIDE // 4, FULL[0] // STRIDE // 12), (FULL[1] // STRIDE, FULL[0] // STRIDE)
    whole, network = (
        Windows(np.array(list(np.ndindex(4, 12))) * size, size, grid, STRIDE),
        pipeline.model.graph(NETWORK_GRAPH),
    )
    ours, peer = side_by_side(
        _examining(pipeline, frame),
        lambda: on_all_cores(network.answer, list(whole.cut(frame.pixels)[:, None])),
        2,
    )
    yield Row(work, ours, "the network on the whole frame", peer, "ms", "10 or more")
    peak = _in_new_process(_two_in_flight, model, folder / "part.tif")
    yield Row(
        "FPI with the network, peak memory, two 20 MP files at once", peak, "limit", 800, "MB", "1 or more"
    )


def _station_rows(folder: Path) -> Iterator[Row]:
    models, plate = full_size_models(folder), _part()
    pipeline = InspectionPipeline.load(models["tif"])
    usual = _examining(pipeline, Frame(plate.pixels))
    work = "FPI, decoded 20 MP frame to verdict"
    yield from _in_new_process(_beside_scikit, work, models["tif"], folder / "part", "20 or more")
    for suffix, name in (("jpg", "JPEG"), ("tif", "16-bit TIFF")):
        path, own = folder / f"part.{suffix}", InspectionPipeline.load(models[suffix])
        _examining(own, read_frame(path))
        ours, peer = side_by_side(
            lambda own=own, path=path: own.inspect_file(path),
            lambda path=path: cv2.imread(str(path), cv2.IMREAD_UNCHANGED),
        )
        yield Row(f"FPI, 20 MP {name} file to verdict", ours, "cv2.imread alone", peer, "ms", "0.5 or more")
        peak = _in_new_process(_two_in_flight, models[suffix], path)
        yield Row(f"FPI, peak memory, two 20 MP {name} files at once", peak, "limit", 600, "MB", "1 or more")
    ours, peer = side_by_side(_examining(pipeline, Frame(_part(3000).pixels)), usual)
    yield Row("FPI, 3,000 marks in a frame", ours, "300 marks", peer, "ms", "0.091 or more")
    frame, pores = Frame(plate.pixels), Expectation(every_mark=True)
    ours, peer = side_by_side(lambda: pipeline.examiner.examine(frame, pores), usual)
    yield Row("FPI, with every mark sized, for limits on pores", ours, "cracks alone", peer, "ms", "")
    yield from _network_rows(folder)
    flood = _flooded(plate)
    assert "flooded" in pipeline.inspect_frame(flood).reasons[0]
    ours, peer = side_by_side(lambda: pipeline.inspect_frame(flood), usual)
    yield Row("FPI, review of a frame with 40,000 marks", ours, "a usual frame", peer, "ms", "about 1")


def _shaped_rows(folder: Path) -> list[Row]:
    from fluxglow_training.simulate.fpi_parts import DESIGNS, render_part

    def blade(seed: int, cracks: int):
        rng = np.random.default_rng(seed)
        return render_part(rng, DESIGNS["blade"], cracks=cracks, size=FULL, distractors=300)

    count = 20  # on fewer, some edge glows on them all by chance, and is then expected of every blade
    for number in range(count):
        _save(blade(number, 10), folder / str(number))
    _label(folder, "tif", count)
    _train(folder, folder / "blade.model")
    part, pipeline = blade(100, 3), InspectionPipeline.load(folder / "blade.model")
    assert pipeline.examiner.examine(Frame(part.pixels)).pose
    _save(part, folder / "blade")
    work = "FPI, 20 MP blade to verdict, with its pose"
    return _in_new_process(_beside_scikit, work, folder / "blade.model", folder / "blade", "8 or more")


def _training_rows(folder: Path) -> Iterator[Row]:
    from fluxglow_training.simulate.fpi import write_dataset

    costs = []
    for count in (200, 20):
        write_dataset(folder / f"plates-{count}", 0, count, jpeg=True)
        costs.append(_in_new_process(_training_cost, folder / f"plates-{count}"))
    (seconds, memory), (fewer_seconds, fewer_memory) = costs
    yield Row("FPI, training on 200 plates", seconds, "20 plates", fewer_seconds, "s", "0.091 or more")
    yield Row("FPI, training's peak memory, 200 plates", memory, "20 plates", fewer_memory, "MB", "about 1")


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        yield from _station_rows(Path(folder))
        yield from _shaped_rows(Path(folder))
        yield from _training_rows(Path(folder))
