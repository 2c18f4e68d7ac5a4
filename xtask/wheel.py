"""Puts an installation of Ferry into the wheel, as files for the top of the environment."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Installation(BuildHookInterface):  # type: ignore[type-arg]
    """Builds Ferry, unless FERRY_WHEEL_PREFIX names an installation to pack."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        scratch = Path(self.scratch.name)
        prefix = Path(os.environ.get("FERRY_WHEEL_PREFIX") or self.build(scratch / "ferry"))
        for file in sorted(filter(Path.is_file, prefix.rglob("*"))):
            source = file
            # A wheel holds no links. A program is copied, and a library is named by a linker script.
            if file.is_symlink() and file.suffix == ".so":
                source = scratch / file.name
                source.write_text(f"INPUT({file.readlink()})\n")
            build_data["shared_data"][str(source)] = str(file.relative_to(prefix))
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

    def build(self, prefix: Path) -> Path:
        if not shutil.which("cargo"):
            raise SystemExit("Building Ferry needs Rust's cargo on the PATH. Install Rust, or use a wheel.")
        subprocess.run(["cargo", "xtask", "install", "--prefix", prefix], cwd=self.root, check=True)
        return prefix
