"""The extension's zip file, with this server's URL in its manifest."""

import io
import json
import zipfile
from urllib.parse import urlsplit

from django.conf import settings

SHARED_ASSET_PATHS = ("css/base.css", "icons/sprite.svg")


def build_extension_zip(base_url: str) -> bytes:
    static_directory, url_parts = settings.ASSETS_DIR / "static", urlsplit(base_url)
    directory = static_directory / "extension"
    paths = (path for path in directory.rglob("*") if path.is_file())
    files = {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
    files |= {name: (static_directory / name).read_bytes() for name in SHARED_ASSET_PATHS}
    origin = f"{url_parts.scheme}://{url_parts.netloc}"
    manifest = json.loads(files["manifest.json"])
    manifest |= {"homepage_url": f"{base_url}/", "host_permissions": [f"{origin}/*"]}
    files["manifest.json"] = json.dumps(manifest, indent=2).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in sorted(files.items()):
            archive.writestr(name, content)
    return buffer.getvalue()
