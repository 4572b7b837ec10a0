"""The special functions, each of one or two float64 scalars."""
