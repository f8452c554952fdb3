"""The error that users are shown."""


class PupilError(Exception):
    """Something the user can put right. The message is one line: the file, then the cause."""
