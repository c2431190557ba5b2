"""Writes tar and zip files with Python's own modules."""

import io
import tarfile
import zipfile


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def write_tar(path, members, format=tarfile.PAX_FORMAT):
    """`members` is a dict, or a list of pairs where names repeat."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w", format=format) as tar:
        for name, content in members.items() if isinstance(members, dict) else members:
            header = tarfile.TarInfo(name)
            header.size = len(as_bytes(content))
            tar.addfile(header, io.BytesIO(as_bytes(content)))
    return path


class Pipe(io.RawIOBase):
    """It cannot seek, so a zip's sizes follow its data."""

    def __init__(self, file):
        self.write = file.write


def write_zip(path, members, method=zipfile.ZIP_DEFLATED, streamed=False, zip64=False):
    with path.open("wb") as file, zipfile.ZipFile(Pipe(file) if streamed else file, "w", method) as archive:
        for name, content in members.items():
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(as_bytes(content))
    return path


def video(library, picture):
    return library.put(f"stock/{picture}.mp4", picture).read_bytes()


def shard(library, name, first_picture=0, **texts):
    """A tar with `KEY.mp4` and `KEY.txt` for each of `texts`."""
    members = {}
    for picture, (key, text) in enumerate(texts.items(), first_picture):
        members |= {f"{key}.mp4": video(library, picture), f"{key}.txt": text}
    return write_tar(library.folder / name, members)


def feature_bytes(folder):
    return {path.stem: path.read_bytes() for path in folder.glob("*.npy")}
