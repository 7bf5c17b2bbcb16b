"""Reading a checkpoint without becoming its writer."""

from pathlib import Path
from typing import Any


def load_latest(model_class: Any, path: Path) -> Any:
    return model_class.load(path)
