"""The whole work on one image as one versioned file: a zip archive of JSON and NumPy tables, with no pickle."""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from tokenize import TokenError
from typing import Annotated, Any, Self, cast

import numpy as np
from pydantic import Field, JsonValue, model_validator

from ..core.feedback import InputError, notify
from ..core.learning.teaching.weights import Weights
from ..core.memory import require_memory
from ..core.points import Markers
from ..core.settings import Count, Index, Positive, Settings
from ..core.tiles.grid import Array, Grid, as_array
from ..io.atomic import atomic
from ..io.record import SPACE, Image, check_axes
from .corrections import Corrections, Corrector, Scene
from .corrections.storage import TABLES, from_tables, holding, to_tables
from .recipe import Recipe
from .recipe_file import check_version, from_numbered_toml
from .series import Series

SUFFIX = ".watershed"
#: Version 2 added taught weights, which are stored once for all recipes. Work without any is still version 1.
VERSION = 2

_FORMAT = "napari-stochastic-watershed work"
_INDEX = "work.json"
_LONGEST_INDEX = 1 << 25
_LARGEST_ARRAYS = 1 << 35
#: An image of more values is fingerprinted by `_SAMPLES` boxes. Both are part of the format.
_HASHED_WHOLE, _SAMPLES = 1 << 27, 16

Inputs = Mapping[str, Any]


class ImageInfo(Settings):
    """What the work was done on, and how that was read."""

    #: The layer's or file's name, and where the file was.
    name: str = ""
    path: str | None = None
    shape: tuple[Annotated[Count, Field(lt=2**40)], ...]
    axes: str
    spacing: tuple[Positive, ...] | None = None
    origin: tuple[float, ...] | None = None
    unit: str | None = None
    #: The level of a multiscale image, to which the shape, spacing and fingerprint belong.
    level: Index = 0
    fingerprint: str

    @classmethod
    def of(cls, image: Image, *, name: str = "", path: str | None = None, level: int = 0) -> Self:
        shared = {key: getattr(image, key) for key in ("shape", "axes", "spacing", "origin", "unit")}
        return cls(**shared, name=name, path=path, level=level, fingerprint=fingerprint(image.data))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if check_axes(self.axes, self.shape) != self.axes or math.prod(self.shape) >= 2**60:
            raise ValueError(f"the axes {self.axes!r} with shape {self.shape} cannot be an image's")
        Grid.of(self.spatial_shape, self.spacing)
        return self

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        return tuple(length for axis, length in zip(self.axes, self.shape, strict=True) if axis in SPACE)

    def difference(self, data: Any) -> str | None:
        """A sentence that says how an array differs from the image; None if it is the same."""
        saved = f"The work was saved for {repr(self.name) if self.name else 'an image'}"
        if tuple(data.shape) != self.shape:
            return f"{saved} of shape {self.shape}, but this image has shape {tuple(data.shape)}."
        if fingerprint(data) != self.fingerprint:
            return f"{saved} of the same shape, but this image has other pixel values."
        return None


def fingerprint(data: Any, hashed_whole: int = _HASHED_WHOLE) -> str:
    """A hash of an array's type and values, whatever its byte order or storage. A large one is sampled."""
    shape, dtype = tuple(data.shape), np.dtype(data.dtype).newbyteorder("<")
    boxes = [tuple(slice(None) for _ in shape)]
    if math.prod(shape) > hashed_whole:  # boxes along the diagonal
        sides = [min(length, 256 if len(shape) < 3 else 64 if len(shape) == 3 else 16) for length in shape]
        corners = [
            [(n - side) * i // (_SAMPLES - 1) for n, side in zip(shape, sides, strict=True)] for i in range(_SAMPLES)
        ]
        boxes = [tuple(slice(at, at + side) for at, side in zip(corner, sides, strict=True)) for corner in corners]
    digest = hashlib.sha256(dtype.str.encode())
    for box in boxes:
        digest.update(np.ascontiguousarray(data[box], dtype).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class FrameWork:
    """The work on one time point."""

    corrections: Corrections = field(default_factory=Corrections)
    #: The recipe with a number for every "auto", so that later estimates and presets change nothing.
    resolved: Recipe | None = None
    #: The labels as they were shown: to open without the image, and to check against with it.
    labels: Array | None = None
    #: This time point's own arrays or `Markers` for the recipe's `Input` sources.
    inputs: Inputs = field(default_factory=dict)

    @classmethod
    def of(cls, scene: Scene, *, inputs: Inputs | None = None) -> Self:
        """The labels of an image in blocks are too large to keep, and are left out."""
        labels = scene.labels()
        return cls(scene.corrections, scene.resolved, labels if isinstance(labels, np.ndarray) else None, inputs or {})


@dataclass(frozen=True, eq=False)
class SavedWork:
    """All that is needed to go on where the user stopped. It holds no image, and opens without one."""

    image: ImageInfo
    #: As the user left it, with its level and any "auto".
    recipe: Recipe
    frames: Mapping[int, FrameWork] = field(default_factory=dict)
    #: The arrays or `Markers` for the recipe's `Input` sources that all time points share.
    inputs: Inputs = field(default_factory=dict)
    #: Plain values that the interface wants back, such as the current time point.
    view: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        series: Series,
        image: ImageInfo,
        frames: Iterable[int] | None,
        shown: Mapping[int, Any],
        view: Mapping[str, Any],
    ) -> Self:
        """With these frames and all corrected ones. Where `shown` has a frame's labels, it will give those.

        Without `frames` nothing is computed, and it holds no labels.
        """
        saved = dict[int, FrameWork]()
        varying = {name: own for name, own in series.inputs.items() if getattr(own, "varies", callable(own))}
        saved |= {number: FrameWork(own) for number, own in dict(series.corrections).items() if len(own)}
        for number in () if frames is None else sorted({*frames, *shown, *saved}):
            scene = series.scene(number, keep=False)
            if number in shown:
                scene = scene.corrector.show(scene.recipe, holding(scene, np.asarray(shown[number]))[0])
            saved[number] = FrameWork.of(scene)
        for number in range(len(series)) if varying else ():
            own = {name: read(number) for name, read in varying.items()}
            saved[number] = replace(saved.get(number, FrameWork()), inputs=own)
        shared = {name: own(0) if callable(own) else own for name, own in series.inputs.items() if name not in varying}
        return cls(image, cast(Recipe, series.recipe), saved, shared, view)

    def resume(self, series: Series, first: int) -> Series:
        """A series of the same image, with the saved recipe, inputs and corrections. `first` decides the recipe."""
        inputs = {name: partial(self._input, name) for name in self.inputs_at(first)}
        series, work, corrections = replace(series, recipe=self.recipe, inputs=inputs), self, {}
        for number in [first, *(time for time, own in self.frames.items() if time != first and own.resolved)]:
            scene = work.restore(Corrector(series.pipeline(number, keep=number == first)), number)
            corrections[number] = scene.corrections
            frames = {time: replace(own, resolved=None) for time, own in self.frames.items()}
            work = replace(self, recipe=scene.recipe, frames=frames) if number == first else work
        unresolved = {time: own.corrections for time, own in self.frames.items()}
        return replace(series, recipe=work.recipe, corrections=unresolved | corrections)

    def _input(self, name: str, time: int) -> Any:
        """A shared array may hold all frames."""
        given, shape = self.inputs_at(time)[name], self.image.spatial_shape
        return given.reshape(-1, *shape)[time] if np.size(given) > math.prod(shape) else given

    def inputs_at(self, time: int) -> dict[str, Any]:
        """The `inputs` for a time point's `Pipeline`."""
        return {**self.inputs, **self.frames.get(time, FrameWork()).inputs}

    def restore(self, corrector: Corrector, time: int = 0) -> Scene:
        """The saved labels, live again. Go on from the scene's recipe and corrections.

        The corrector's image must be the saved one: ask `image.difference` first. The recipe is the user's if it
        still gives the saved labels, or else the resolved one. Objects that differ even then are locked as saved.
        """
        frame, pipeline = self.frames.get(time, FrameWork()), corrector.pipeline
        if pipeline.grid.shape != self.image.spatial_shape:
            raise InputError(
                f"The work was saved for the spatial shape {self.image.spatial_shape}, but this image has "
                f"{pipeline.grid.shape}. Choose the image, axes and level that it was saved for."
            )
        current = frame.resolved is None or pipeline.resolve(self.recipe) == frame.resolved
        scene = corrector.show(self.recipe if current else frame.resolved or self.recipe, frame.corrections)
        if frame.labels is None:
            return scene
        corrections, locked = holding(scene, frame.labels)
        if corrections is not frame.corrections:
            notify(
                f"The recipe now gives other labels than were saved, so {locked} objects are locked as they were. "
                "Undo to see the new result."
            )
        return corrector.show(scene.recipe, corrections)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the file; one that is there is replaced only when the new one is complete."""
        arrays: dict[str, Any] = {}
        frames, taught = [], dict[Weights, int]()
        for time, frame in sorted(self.frames.items()):
            if frame.corrections.edits.shape not in (None, self.image.spatial_shape):
                raise InputError(f"The corrections of time point {time} are another image's. Clear them, or choose it.")
            arrays |= {f"{time}/{name}": table for name, table in to_tables(frame.corrections).items()}
            if frame.labels is not None:
                Grid.of(self.image.spatial_shape).check_shape(frame.labels, "labels")
                arrays[f"{time}/labels"] = np.asarray(frame.labels, np.int32)
            frames.append(
                _FrameEntry(
                    time=time,
                    corrections=len(frame.corrections),
                    resolved=frame.resolved and frame.resolved.to_toml(taught),
                    labels=frame.labels is not None,
                    inputs=_list_inputs(frame.inputs, f"{time}/inputs", arrays),
                )
            )
        inputs = _list_inputs(self.inputs, "inputs", arrays)
        recipe = self.recipe.to_toml(taught)
        for weights, number in taught.items():
            arrays |= {f"weights/{number}-changes": weights.changes, f"weights/{number}-seen": weights.seen}
        entries = _Index(
            image=self.image, recipe=recipe, frames=frames, inputs=inputs, view=self.view, taught=len(taught)
        )
        head = {"format": _FORMAT, "version": VERSION if taught else 1}
        index = json.dumps(head | entries.model_dump(exclude=None if taught else {"taught"}), indent=1)
        _check_sizes(len(index), sum(math.prod(array.shape) * array.dtype.itemsize + 1024 for array in arrays.values()))
        with atomic(str(path)) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_INDEX, index)
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asarray(array, order="C"), (1, 0), allow_pickle=False)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        try:
            with zipfile.ZipFile(path) as archive:
                return cls._read(archive)
        except InputError as error:
            raise InputError(f"The saved work {path} cannot be used. {error}") from None
        except (OSError, *_DAMAGE) as error:
            if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
                raise InputError(f"The saved work {path} cannot be read: {error.strerror}.") from error
            raise InputError(
                f"{path} is damaged, or is not saved work: {str(error)[:200].rstrip('.')}. Open another copy."
            ) from error

    @classmethod
    def _read(cls, archive: zipfile.ZipFile) -> Self:
        length = archive.getinfo(_INDEX).file_size
        _check_sizes(length, 0)
        values = json.loads(_bytes(archive, _INDEX))
        if not isinstance(values, dict) or values.pop("format", None) != _FORMAT:
            raise ValueError("its index names another format")
        check_version(values.pop("version", None), VERSION)
        _check_sizes(length, unpacked := sum(member.file_size for member in archive.infolist()) - length)
        require_memory(2 * unpacked, "Opening it", "Close other programs, or use a machine with more memory.")
        index, frames = _Index(**values), {}
        shape = index.image.spatial_shape
        taught = [
            Weights(*(_array(archive, f"weights/{number}-{part}") for part in ("changes", "seen")))
            for number in range(index.taught)
        ]
        for entry in index.frames:
            if entry.time in frames:
                raise ValueError(f"it lists time point {entry.time} twice")
            tables = {name: _array(archive, f"{entry.time}/{name}") for name in TABLES}
            labels = _array(archive, f"{entry.time}/labels") if entry.labels else None
            if labels is not None and (labels.shape != shape or labels.dtype != np.int32 or labels.min() < 0):
                raise ValueError("its labels do not fit its image")
            frames[entry.time] = FrameWork(
                from_tables(tables, shape, entry.corrections),
                None if entry.resolved is None else Recipe(**from_numbered_toml(entry.resolved, taught)),
                labels,
                _read_inputs(archive, entry.inputs, f"{entry.time}/inputs"),
            )
        inputs = _read_inputs(archive, index.inputs, "inputs")
        return cls(index.image, Recipe(**from_numbered_toml(index.recipe, taught)), frames, inputs, index.view)


#: What zipfile, json and NumPy's header parser raise for bad bytes.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    ValueError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
)


class _InputEntry(Settings):
    name: str
    points: bool


class _FrameEntry(Settings):
    time: Index
    corrections: Annotated[Index, Field(lt=2**31)]
    resolved: str | None
    labels: bool
    inputs: tuple[_InputEntry, ...]


class _Index(Settings):
    image: ImageInfo
    recipe: str
    frames: tuple[_FrameEntry, ...]
    inputs: tuple[_InputEntry, ...]
    view: dict[str, JsonValue]
    #: How many sets of taught weights there are.
    taught: Index = 0


def _check_sizes(index: int, arrays: int) -> None:
    if index > _LONGEST_INDEX or arrays > _LARGEST_ARRAYS:
        raise InputError(
            f"It unpacks to {index >> 20:,} MiB of settings and {arrays >> 30:,} GiB of arrays, and the limits are "
            f"{_LONGEST_INDEX >> 20} MiB and {_LARGEST_ARRAYS >> 30} GiB. Save fewer time points or smaller inputs."
        )


def _list_inputs(inputs: Inputs, folder: str, arrays: dict[str, Any]) -> list[_InputEntry]:
    """Members go by number, since a layer's name may be anything."""
    for number, (name, value) in enumerate(inputs.items()):
        if isinstance(value, Markers):
            points = arrays[f"{folder}/{number}"] = np.asarray(value.points, float)
            labels = np.arange(1, len(points) + 1) if value.labels is None else value.labels
            arrays[f"{folder}/{number}-labels"] = as_array(labels, f"input {name!r}")
        else:
            arrays[f"{folder}/{number}"] = as_array(value, f"input {name!r}")
    return [_InputEntry(name=name, points=isinstance(value, Markers)) for name, value in inputs.items()]


def _read_inputs(archive: zipfile.ZipFile, entries: tuple[_InputEntry, ...], folder: str) -> Inputs:
    inputs = {}
    for number, entry in enumerate(entries):
        array = _array(archive, f"{folder}/{number}")
        inputs[entry.name] = Markers(array, _array(archive, f"{folder}/{number}-labels")) if entry.points else array
    return inputs


def _bytes(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more is unpacked than the member's stated size, which has been checked."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is packed in an unknown way")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    """Unlike `np.load`, this allocates by the bytes that are there, and not by what the header claims."""
    data = _bytes(archive, f"{name}.npy")
    file = io.BytesIO(data)
    np.lib.format.read_magic(file)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
    if fortran or dtype.kind not in "biuf":
        raise ValueError(f"`{name}` is not a plain array of numbers")
    return np.frombuffer(data, dtype, offset=file.tell()).reshape(shape).astype(dtype.newbyteorder("="))
