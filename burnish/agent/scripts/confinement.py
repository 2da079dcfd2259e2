"""What the sandbox sees, as options of bubblewrap."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from burnish.agent.scripts.inside.wire import SKILL

PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))

_SYSTEM = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/share/zoneinfo", "/etc/ld.so.cache")
_GUEST = "/burnish"


def package_folders() -> list[str]:
    folders = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
    return [os.path.realpath(folder) for folder in folders if Path(folder).is_dir()]


def options(skill_copy: Path, tmp_path: Path, hidden: Iterable[Path]) -> list[str]:
    """There is no /proc, and no place to write but `tmp_path`: a tmpfs would be memory that no limit counts."""
    stdlib = os.path.realpath(sysconfig.get_path("stdlib"))
    wanted = [*_SYSTEM, PYTHON, stdlib, f"{sys.base_prefix}/lib", *package_folders()]
    shown = {Path(path).resolve() for path in wanted if Path(path).exists()}
    masks = {path for path in map(Path.resolve, hidden) if path.exists() and shown.intersection(path.parents)}
    words = ["--unshare-all", "--unshare-user", "--uid", "65534", "--gid", "65534", "--hostname", "sandbox"]
    words += ["--cap-drop", "ALL", "--die-with-parent", "--new-session"]
    for path in sorted(shown | masks):  # parents first, so that a hidden workspace still shows the packages in it
        if path not in masks:
            words += ["--ro-bind", str(path), str(path)]
        else:
            words += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
    for path in map(Path, _SYSTEM):
        if path.is_symlink() and path.exists() and not shown.intersection(path.parents):
            words += ["--symlink", str(path.resolve()), str(path)]
    for device in (os.devnull, "/dev/urandom"):
        words += ["--dev-bind", device, device]
    words += ["--ro-bind", str(Path(__file__).with_name("inside")), f"{_GUEST}/inside"]
    words += ["--ro-bind", str(skill_copy), SKILL, "--bind", str(tmp_path), str(tmp_path), "--chdir", str(tmp_path)]
    for path in (*filter(Path.is_dir, masks), Path("/")):
        words += ["--remount-ro", str(path)]
    environment = {
        "HOME": str(tmp_path),
        "TMPDIR": str(tmp_path),
        "PYTHONPATH": os.pathsep.join([stdlib, _GUEST, *package_folders()]),
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "PYTHONNOUSERSITE": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        # Each thread of these reserves address space, which is what the limit on memory counts.
        "MALLOC_ARENA_MAX": "1",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    return words + [word for pair in environment.items() for word in ("--setenv", *pair)]
