"""Text for the descriptions that the MLflow UI shows, which are Markdown."""

import re
from collections.abc import Iterable

_MARKUP = re.compile(
    r"""
    [\\`*\[\]<>|~&#@]
    | (?<![^\W_])_ | _(?![^\W_])       # within a word, an underscore is plain
    | :(?=\S) | (?<=www)\. | \.(?=\.)  # the UI makes emoji, links and ellipses of its own
    | ^[-+=] | ^\d(?=\d*\.\s)          # lists and rules
    """,
    re.VERBOSE | re.IGNORECASE,
)


def literal(text: str) -> str:
    """One line that shows as written. The UI's Markdown knows too few backslash escapes."""
    return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))


def link(text: str, address: str) -> str:
    return f"[{literal(text)}]({address})"


def paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))
