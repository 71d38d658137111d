"""Follows a tutorial as a reader would, in the current folder: python tutorial.py PAGE.md

A `python` block whose first line is a comment with a file's name, such as `# mine.py`, is saved as
that file. The other `python` blocks run as in one notebook, and `sh` blocks run in bash. Blocks of
any other language are only for reading.
"""

import re
import subprocess
import sys
from pathlib import Path


def follow(page: Path) -> None:
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    if not any(language in ("python", "sh") for language, _ in blocks):
        sys.exit(f"{page} has nothing to run.")
    sys.path[0] = str(Path.cwd())  # The reader can import the files that they saved.
    notebook = sys.modules["__main__"] = type(sys)("__main__")
    for number, (language, code) in enumerate(blocks, start=1):
        if language == "sh":
            subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)
        elif language == "python" and (named := re.match(r"# (\w+\.py)\n", code)):
            Path(named[1]).write_text(code, "utf-8")
        elif language == "python":
            exec(compile(code, f"<{page.name}, block {number}>", "exec"), vars(notebook))


if __name__ == "__main__":
    follow(Path(sys.argv[1]))
