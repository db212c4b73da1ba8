"""Channels go by their index or by their name."""

from .feedback import InputError

#: An image of three colors has these channels too.
STAINS = ("hematoxylin", "eosin", "DAB")


class ChannelNames(tuple[str, ...]):
    """One for each channel; empty where it has none."""

    def __str__(self) -> str:
        return ", ".join(f"{index} ({name})" if name else str(index) for index, name in enumerate(self))

    def has(self, name: str) -> bool:
        return name.casefold() in map(str.casefold, self)

    def find(self, channel: int | str) -> int:
        """The index of a channel given by its index, counted from 0, or by its name in any letter case."""
        if isinstance(channel, int) and channel < len(self):
            return channel
        exact = [index for index, name in enumerate(self) if name == channel]
        named = exact or [index for index, name in enumerate(self) if name.casefold() == str(channel).casefold()]
        if len(named) != 1:
            cause = "several channels named" if named else "no channel"
            raise InputError(f"The image has {cause} {channel!r}. Choose one of {self}, or pair them (--pair).")
        return named[0]

    def stain(self, channel: int | str | None) -> int | None:
        """Its index among the `STAINS`, if it names one of them and none of the image's own channels."""
        names = [name.casefold() for name in STAINS]
        is_stain = isinstance(channel, str) and len(self) == 3 and channel.casefold() in names and not self.has(channel)
        return names.index(str(channel).casefold()) if is_stain else None

    def distinct(self) -> list[str]:
        """For the headings of a table."""
        names = [name or str(index) for index, name in enumerate(self)]
        return names if len(set(names)) == len(names) else [f"{index}_{name}" for index, name in enumerate(names)]
