"""Writes the definitions that embedded.h declares. Usage: embed.py OUTPUT FILE..."""

import hashlib
import sys
from pathlib import Path


def c_string(data: bytes) -> str:
    """Escapes whatever could end the literal or start a trigraph."""
    plain = set(range(32, 127)) - set(b'"\\?')
    lines = data.splitlines(keepends=True)
    return "\n".join(
        '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in line) + '"'
        for line in lines
    )


def main(output: str, *files: str) -> None:
    paths = [Path(file) for file in files]
    names = ",\n".join(c_string(path.name.encode()) for path in paths)
    texts = ",\n".join(c_string(path.read_bytes()) for path in paths)
    digest = hashlib.sha256((names + texts).encode()).hexdigest()
    Path(output).write_text(
        '#include "kernels/cuda/runtime/embedded.h"\n'
        f"const int embedded_count = {len(paths)};\n"
        f"const char *const embedded_names[] = {{{names}}};\n"
        f"const char *const embedded_texts[] = {{{texts}}};\n"
        f'const char embedded_digest[] = "{digest}";\n'
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
