"""Images and PDFs that come with a task."""

import base64
import re
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from tickover_store.model import limits
from tickover_store.model.errors import Invalid, LimitExceeded
from tickover_store.model.task import AttachmentInfo

PDF = "application/pdf"
_STARTS = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
    PDF: rb".{0,1019}%PDF-",
}
_IMAGE_TOKENS = 1_600
_PAGE_TOKENS = 2_000


class Attachment(AttachmentInfo):
    """An image or a document, with its content."""

    data: str
    """In base64, as every API wants it."""
    tokens: int
    """Roughly what it adds to a prompt."""

    @classmethod
    def of(cls, content: bytes, name: str = "") -> Self:
        """Its type is told by its first bytes, since names are often wrong."""
        name = "".join(filter(str.isprintable, name))[:200]
        what = f"The attachment {name}".rstrip()
        if len(content) > limits.ATTACHMENT_BYTES:
            raise LimitExceeded(
                f"{what} is over the limit of {limits.ATTACHMENT_BYTES >> 20} MiB. Send a smaller one."
            )
        kind = next((kind for kind, start in _STARTS.items() if re.match(start, content, re.DOTALL)), None)
        if kind is None:
            fault = "is not a PNG, JPEG, GIF, WebP or PDF file" if content else "is empty"
            raise Invalid(f"{what} {fault}. Convert it to one of those, or put its text in the task.")
        pages = max(1, len(re.findall(rb"/Type\s*/Page\b", content)))
        return cls(
            name=name or f"attachment.{kind.partition('/')[2]}",
            media_type=kind,
            size=len(content),
            data=base64.b64encode(content).decode(),
            tokens=pages * _PAGE_TOKENS if kind == PDF else _IMAGE_TOKENS,
        )


def check_together(attachments: Sequence[Attachment]) -> None:
    if (
        len(attachments) > limits.ATTACHMENTS
        or sum(each.size for each in attachments) > limits.ALL_ATTACHMENT_BYTES
    ):
        most = f"{limits.ATTACHMENTS} attachments, of {limits.ALL_ATTACHMENT_BYTES >> 20} MiB in all"
        raise LimitExceeded(f"The limit for a task is {most}. Split them over several tasks.")


class EncodedFile(BaseModel):
    """An image or a PDF, as it is sent in JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    data: str = Field(description="The file's bytes, in base64.")
    name: str = ""

    def read(self) -> Attachment:
        try:
            content = base64.b64decode("".join(self.data.split()), validate=True)
        except ValueError:
            raise Invalid("An attachment's `data` is not base64. Encode the file's bytes.") from None
        return Attachment.of(content, self.name)
