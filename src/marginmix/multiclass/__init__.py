"""From binary machines to classes: codes, folds, sigmoids and decoders."""
