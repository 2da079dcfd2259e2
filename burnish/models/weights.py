"""Find, download or convert the GGUF file that a `local/` name stands for."""

from pathlib import Path

from filelock import FileLock
from huggingface_hub import cached_assets_path, list_repo_files, snapshot_download

from burnish.errors import InputError
from burnish.files.atomic import replacing
from burnish.records import digest

_CHECKPOINT = ["config.json", "tokenizer*.json", "chat_template.jinja", "model*.safetensors"]


def find_weights(name: str, quantization: str, root: Path) -> Path:
    """`name` is a file or folder (absolute, or from `root`), `owner/repository`, or `owner/repository/file.gguf`."""
    path = root / Path(name).expanduser()
    if path.is_file():
        return path
    if path.is_dir():
        return _from_folder(path, quantization)
    if name.startswith((".", "/", "~")) or "/" not in name:
        raise InputError(f"{path} does not exist. A model on the Hub is named local/OWNER/REPOSITORY.")
    # The note lets a model that was fetched once start without the network.
    note = _cache() / f"{digest([name, quantization])}.txt"
    if not (note.exists() and (weights := Path(note.read_text(encoding="utf-8"))).is_file()):
        weights = _from_hub(name, quantization)
        note.write_text(str(weights), encoding="utf-8")
    return weights


def _cache() -> Path:
    return Path(cached_assets_path("burnish", "models", "gguf"))


def _from_hub(name: str, quantization: str) -> Path:
    owner, repository, *rest = name.split("/")
    repository, file = f"{owner}/{repository}", "/".join(rest)
    try:
        if not file:
            files = list_repo_files(repository)
            file = "" if "model.safetensors" in "".join(files) else _pick_gguf(files, quantization, repository)
        parts = [file.replace("-00001-of-", "-*-of-")] if file else _CHECKPOINT
        folder = Path(snapshot_download(repository, allow_patterns=parts))
    except InputError:
        raise
    except Exception as error:  # the Hub's client lets its HTTP library's errors through
        raise InputError(f"{repository} cannot be fetched from Hugging Face: {str(error).splitlines()[0]}") from None
    if file and not (folder / file).is_file():
        raise InputError(f"{repository} has no file named {file}.")
    return folder / file if file else _from_folder(folder, quantization)


def _pick_gguf(files: list[str], quantization: str, home: object) -> str:
    builds = sorted(f for f in files if f.endswith(".gguf") and ("-of-" not in f or "-00001-of-" in f))
    matching = [build for build in builds if quantization.lower() in build.lower()] or builds
    if not builds:
        raise InputError(f"{home} holds neither a .gguf file nor safetensors with a config.json.")
    if len(matching) > 1:
        raise InputError(f"{home} holds several GGUF files. Add one to the model's name: {', '.join(matching)}.")
    return matching[0]


def _from_folder(folder: Path, quantization: str) -> Path:
    files = sorted(file for file in folder.iterdir() if file.is_file())
    if not any(file.suffix == ".safetensors" for file in files):
        return folder / _pick_gguf([file.name for file in files], quantization, folder)
    state = digest([(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    target = _cache() / f"{state}-{quantization}.gguf"
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            from burnish.models.convert import convert

            with replacing(target) as temporary:
                convert(folder, temporary, quantization)
    return target
