"""An inspector's certification."""

from datetime import date

from pydantic import Field

from fluxglow.domain.message import Message


class Certification(Message):
    level: int | None = None
    expires: date | None = Field(None, description="The last day on which it holds, in the station's time")

    @property
    def has_lapsed(self) -> bool:
        return self.expires is not None and self.expires < date.today()

    def __str__(self) -> str:
        words = {f"Level {self.level}": self.level, f"certified until {self.expires}": self.expires}
        return ", ".join(text for text, given in words.items() if given)
