"""A batch of sequences of different lengths."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from marginmix.arrays import ArrayLike, Floats, Ints, read_only


class Sequences:
    """An immutable batch of sequences, each an array of shape (time, channels).

    Parameters
    ----------
    sequences : list of array-like, or array of shape (n, time, channels)
        A one-dimensional item has one channel. A 3-D array may be padded with NaN at the end.
    noun : str, default="sequence"
        What error messages call an item.

    Attributes
    ----------
    values : ndarray of shape (n_frames, channels)
        All frames, end to end.
    offsets : ndarray of shape (n + 1,)
        Sequence i is ``values[offsets[i]:offsets[i + 1]]``.
    """

    def __init__(self, sequences: Iterable[ArrayLike], noun: str = "sequence") -> None:
        is_padded = isinstance(sequences, np.ndarray) and sequences.ndim == 3
        items = [_frames(item, f"{noun} {at}", is_padded) for at, item in enumerate(sequences)]
        if not items:
            raise ValueError(f"At least one {noun} is needed.")
        for at, item in enumerate(items):
            if item.shape[1] != items[0].shape[1]:
                raise ValueError(
                    f"{noun} {at} has {item.shape[1]} channels, but {noun} 0 has "
                    f"{items[0].shape[1]}. Each needs the shape (time, channels)."
                )
        self.values: Floats = read_only(np.concatenate(items))
        self.offsets: Ints = read_only(np.cumsum([0, *map(len, items)]))

    @classmethod
    def concatenate(cls, batches: Iterable["Sequences"]) -> "Sequences":
        """Several batches as one."""
        return cls([item for batch in batches for item in batch])

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Floats]:
        return iter(np.split(self.values, self.offsets[1:-1]))

    def __getitem__(self, index: Any) -> Any:
        """One sequence for an integer; a batch for a slice, a mask or a list of positions."""
        chosen = np.arange(len(self))[index]
        if chosen.ndim == 0:
            return self.values[self.offsets[chosen] : self.offsets[chosen + 1]]
        return Sequences([self.values[self.offsets[at] : self.offsets[at + 1]] for at in chosen])

    def __repr__(self) -> str:
        n_frames, n_channels = self.values.shape
        return f"<Sequences: {len(self)} of {n_channels} channels, {n_frames} frames in all>"


def _frames(item: ArrayLike, name: str, is_padded: bool) -> Floats:
    try:
        frames = np.asarray(item, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from None
    if frames.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {frames.shape}, not (time, channels).")
    frames = frames[:, None] if frames.ndim == 1 else frames
    if is_padded:
        frames = frames[: np.flatnonzero(~np.isnan(frames).all(axis=1)).max(initial=-1) + 1]
    if not frames.size:
        raise ValueError(f"{name} is empty.")
    if not np.isfinite(frames).all():
        frame, channel = np.argwhere(~np.isfinite(frames))[0]
        raise ValueError(f"{name} contains NaN or infinity in frame {frame}, channel {channel}.")
    return frames
