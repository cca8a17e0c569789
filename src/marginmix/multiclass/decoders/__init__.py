"""The decoders by name, and which suit a code."""

from marginmix.multiclass.codes import Code
from marginmix.multiclass.decoders.base import Decoder, decode, pull_back
from marginmix.multiclass.decoders.bitwise import Average, Hamming, Loss, Passerini, Product
from marginmix.multiclass.decoders.pairwise import HastieTibshirani, Price, WuLinWeng

__all__ = ["DECODERS", "RANKING", "Decoder", "choose_decoder", "decode", "pull_back"]

_PAIRWISE = {"wu-lin-weng": WuLinWeng, "price": Price, "hastie-tibshirani": HastieTibshirani}
RANKING = {"hamming": Hamming, "loss": Loss}
DECODERS: dict[str, type[Decoder]] = {
    **_PAIRWISE,
    "average": Average,
    "product": Product,
    "passerini": Passerini,
    **RANKING,
}

# Coupling is cubic in the number of classes, and Price's rule quadratic and nearly as good.
_MOST_CLASSES_TO_COUPLE = 40


def choose_decoder(name: str, code: Code, calibrated: bool) -> str:
    """Resolve "auto", and refuse a decoder that does not go with the code or the calibration."""
    if name == "auto":
        if not calibrated:
            return "hamming" if code.is_pairwise else "loss"
        if not code.is_pairwise:
            return "product"
        # With two classes both rules give the one sigmoid, and Price's costs less.
        return "wu-lin-weng" if 2 < code.n_classes <= _MOST_CLASSES_TO_COUPLE else "price"
    if not isinstance(name, str) or name not in DECODERS:
        names = ", ".join(map(repr, ["auto", *DECODERS]))
        raise ValueError(f"decoder must be one of {names}; got {name!r}.")
    if calibrated and name in RANKING:
        raise ValueError(
            f"decoder={name!r} ranks classes and gives no probabilities. Use it with "
            "calibration=None, or use decoder='auto'."
        )
    if not calibrated and name not in RANKING:
        raise ValueError(
            f"decoder={name!r} combines probabilities, which calibration=None does not give. Use "
            "calibration='joint', or decoder='hamming' or 'loss'."
        )
    if name in _PAIRWISE and not code.is_pairwise:
        raise ValueError(
            f"decoder={name!r} needs one machine for each pair of classes. Use code='ovo', or "
            "decoder='product'."
        )
    return name
