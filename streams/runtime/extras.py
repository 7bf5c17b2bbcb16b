"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the imports of an extra: if one is missing, say what installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        commands = filter(None, [_by_name(name), f'pip install ".[{name}]" in a clone of streamgram'])
        advice = f"{error.name} is missing: run {', or '.join(commands)}"
        raise ModuleNotFoundError(advice, name=error.name) from None


def _by_name(extra_name: str) -> str:
    """A command that names the extra's own packages. On PyPI, "streamgram" could be anyone's."""
    from importlib import metadata

    packages = []
    with suppress(metadata.PackageNotFoundError):  # it runs from a clone
        for requirement in metadata.requires("streamgram") or ():
            package, _, marker = requirement.partition(";")
            if marker.replace("'", '"').strip() == f'extra == "{extra_name}"':
                packages.append(f'"{package.strip()}"')
    return f"pip install {' '.join(packages)}" if packages else ""
