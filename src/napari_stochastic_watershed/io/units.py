"""Units of length and time, as files spell them."""

# symbol: (size in micrometers or seconds, OME-Zarr's name, other spellings)
_Unit = tuple[float, str, *tuple[str, ...]]
_LENGTHS: dict[str, _Unit] = {
    "pm": (1e-6, "picometer"),
    "Å": (1e-4, "angstrom", "å", "\\u00c5"),
    "nm": (1e-3, "nanometer"),
    "µm": (1.0, "micrometer", "um", "μm", "micron", "\\u00b5m", "\ufffdm"),
    "mm": (1e3, "millimeter"),
    "cm": (1e4, "centimeter"),
    "dm": (1e5, "decimeter"),
    "inch": (25400.0, "inch", "inches"),
    "m": (1e6, "meter"),
}
_TIMES: dict[str, _Unit] = {
    "ns": (1e-9, "nanosecond"),
    "µs": (1e-6, "microsecond", "us", "μs"),
    "ms": (1e-3, "millisecond", "msec"),
    "s": (1.0, "second", "sec"),
    "min": (60.0, "minute"),
    "h": (3600.0, "hour", "hr"),
    "d": (86400.0, "day"),
}
_UNITS = _LENGTHS | _TIMES
_SYMBOLS = {name: symbol for symbol, (_, *names) in _UNITS.items() for name in (symbol, *names)}


def unit_symbol(spelling: object) -> str | None:
    """One symbol, such as µm, for all spellings of a unit; None for pixels or no unit. Unknown ones are kept."""
    text = str(spelling or "").strip()
    word = text.lower().replace("metre", "meter")
    if word in ("", "px", "pixel", "pixels"):
        return None
    return _SYMBOLS.get(word) or _SYMBOLS.get(word.removesuffix("s"), text)


def unit_name(unit: str | None) -> str | None:
    """The name that OME-Zarr gives a unit, if it has one."""
    symbol = unit_symbol(unit)
    return _UNITS[symbol][1] if symbol in _UNITS else None


def length_ratio(unit: str | None, other: str | None) -> float | None:
    """How many of `other` make one `unit`; None if they cannot be compared."""
    unit, other = unit_symbol(unit), unit_symbol(other)
    if unit in _LENGTHS and other in _LENGTHS:
        return _LENGTHS[unit][0] / _LENGTHS[other][0]
    return 1.0 if unit == other else None
