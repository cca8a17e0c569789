"""Reading streams with mixtures and a trellis."""
