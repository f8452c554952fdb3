"""The error that users are shown."""


class PupilError(Exception):
    """Something the user can put right. The message is one line: the file, then the cause."""


def error_message(problem: BaseException | str) -> str:
    """Turn an error into one line that names the file."""
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}"
    return " ".join(str(problem).splitlines())
