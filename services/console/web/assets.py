import functools
import gzip
import hashlib
import importlib.metadata
from dataclasses import dataclass
from pathlib import Path

_FOLDER = Path(__file__).with_name("static")
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PLOTLY = "plotly.js"
NAMES = (_PLOTLY, *(path.name for path in _FOLDER.iterdir() if path.suffix in _TYPES))


@dataclass(frozen=True)
class Asset:
    data: bytes
    media_type: str

    @functools.cached_property
    def gzipped(self) -> bytes:
        return gzip.compress(self.data, compresslevel=4)

    @functools.cached_property
    def version(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:10]


@functools.cache
def asset(name: str) -> Asset:
    path = _FOLDER / name
    if name == _PLOTLY:
        plotly = importlib.metadata.distribution("plotly")
        path = Path(str(plotly.locate_file("plotly/package_data/plotly.min.js")))
    return Asset(path.read_bytes(), _TYPES[path.suffix])


def address_of(name: str) -> str:
    """Return the asset's URL, which includes a hash of its content so that it can be cached."""
    return f"/static/{name}?v={asset(name).version}"
