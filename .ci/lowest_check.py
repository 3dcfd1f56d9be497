"""Install the lowest versions that pyproject.toml allows, and run the demo and bad commands on them."""

import os
import subprocess
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

CHECKOUT = Path(__file__).resolve().parents[1]

with TemporaryDirectory() as scratch:
    builder = venv.EnvBuilder(with_pip=True)
    builder.create(Path(scratch, "env"))
    python = builder.ensure_directories(Path(scratch, "env")).env_exec_cmd
    subprocess.run([python, "-m", "pip", "install", "--quiet", "uv"], check=True)
    lowest = ["--quiet", "--python", python, "--resolution", "lowest-direct"]
    subprocess.run([python, "-m", "uv", "pip", "install", *lowest, CHECKOUT], check=True)

    def olssim(*arguments: str, status: int = 0, says: str = "") -> None:
        done = subprocess.run(
            [python, "-m", "olssim", *arguments],
            cwd=scratch,
            env=os.environ | {"PYTHONPATH": ""},
            capture_output=True,
            text=True,
        )
        is_quiet = "Traceback" not in done.stderr and "Warning" not in done.stderr
        is_right = done.returncode == status and says in done.stdout + done.stderr
        assert is_quiet and is_right, f"olssim {arguments} ended with {done.returncode}:\n{done.stderr}"

    olssim("--help", says="Monte Carlo")
    olssim("run", status=2, says="Missing argument")
    olssim("run", "absent.yaml", status=2, says="error: absent.yaml")
    olssim("init", "gauss_markov")
    olssim("run", "gauss_markov.yaml", says="BLUE")
    assert Path(scratch, "results", "gauss_markov", "report.html").is_file()
print("The lowest versions work.")
