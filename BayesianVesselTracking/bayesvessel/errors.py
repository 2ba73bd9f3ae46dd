from __future__ import annotations


class InputError(ValueError):
    """Input that the user can mend. The message names the cause.

    It may also name files, and so a patient. `public` tells the cause without them, for tables and logs.
    """

    def __init__(self, message: str = "", public: str | None = None) -> None:
        super().__init__(message)
        self.stated_public = public

    @property
    def public(self) -> str:
        return str(self) if self.stated_public is None else self.stated_public

    @classmethod
    def about(cls, file: object, cause: str, role: str = "The file") -> InputError:
        """`cause` continues a sentence that starts with the file's name or, in public, with its role."""
        return cls(f"{file} {cause}", f"{role} {cause}")


class Cancelled(Exception):
    """Raise this from a progress callback to stop the work."""
