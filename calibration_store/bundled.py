"""The read-only versions that come with the package, as `bundled_versions/NAME/MODEL.json`."""

from importlib.resources import files
from importlib.resources.abc import Traversable

from calibration_store.document import loads
from calibration_store.version import Version


def load_bundled(model: str, folder: Traversable | None = None) -> dict[str, Version]:
    """The model's bundled versions by name. A file is an export, with `--` for the model's `/`."""
    folder = folder or files("calibration_store") / "bundled_versions"
    if not folder.is_dir():
        return {}
    # Names are compared and never joined, so no model's name can lead out of the folder.
    filename = f"{model.replace('/', '--')}.json"
    found = {
        named.name: loads(file.read_bytes())
        for named in folder.iterdir()
        if named.is_dir()
        for file in named.iterdir()
        if file.name == filename
    }
    return {name: version for name, version in found.items() if version.model.name == model}
