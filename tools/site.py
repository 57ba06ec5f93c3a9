"""MkDocs' hooks. They make a site of pages that are written to be read in the repository."""

import posixpath
import re
import sys
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))  # MkDocs loads this file by its path

from tools import reference  # noqa: E402

# The pages that lie outside `docs`, by their places in the site.
_OUTSIDE = {
    "index.md": "README.md",
    "changelog.md": "CHANGELOG.md",
    "contributing.md": "CONTRIBUTING.md",
}
_PLACES = {source: place for place, source in _OUTSIDE.items()}
_REFERENCE = {f"reference/{reference.file_of(name)}": name for name in reference.PAGES}


def on_files(files, config):
    for place, source in _OUTSIDE.items():
        files.append(File.generated(config, place, abs_src_path=str(ROOT / source)))
    return files


def on_page_markdown(markdown, page, config, files):
    place = page.file.src_uri
    if place in _REFERENCE:
        return reference.page(_REFERENCE[place], lambda entry: f"::: {entry.path}")
    folder = posixpath.dirname(_OUTSIDE.get(place, f"docs/{place}"))

    def relinked(link):
        text, path, anchor = link.groups()
        path = posixpath.normpath(posixpath.join(folder, path))
        if path not in _PLACES and not path.startswith("docs/"):
            return f"{text} (`{path}` in the repository)"
        target = _PLACES.get(path, path.removeprefix("docs/"))
        return f"[{text}]({posixpath.relpath(target, posixpath.dirname(place) or '.')}{anchor})"

    return re.sub(r"\[([^][]*)\]\((?!https?:)([^)#]+)([^)]*)\)", relinked, markdown)
