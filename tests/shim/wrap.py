"""Usage: wrap.py BACKEND_ARCHIVE INCLUDE_DIR ROUTINES_C LINKER_OPTIONS SHIM_SOURCE...

Writes a stand-in for each routine of cuBLAS and cuSOLVER that the backend calls, from its
prototype, and the options that send the backend's calls to the stand-ins. Fails if any other call
to NVIDIA's libraries would get past the shim.
"""

import re
import subprocess
import sys
from pathlib import Path

NEED_NO_GPU = {"cudaGetErrorString", "cudaGetLastError", "ncclGetErrorString"}


def called_by(archive):
    listing = subprocess.check_output(["nm", "--undefined-only", archive], text=True)
    return set(re.findall(r"\bU ((?:cuda|cufft|cublas|cusolver|nccl)[A-Z]\w*)", listing))


def check_of(routine, parameter, name):
    if re.match(r"(const )?\w+Handle_t ", parameter):
        return f'linalg_check_handle("{routine}", {name});'
    if parameter.startswith("cudaStream_t"):
        return f'owners_check_stream("{routine}", {name});'
    if routine.endswith("_bufferSize") and re.match(r"(size_t|int) ?\*", parameter):
        return f"if (!shim.forwards) *{name} = MOCK_WORKSPACE;"
    return f'linalg_check_pointer("{routine}", {name});' if "*" in parameter else ""


def stand_in(routine, headers):
    status, listed = re.search(rf"(\w+Status_t)\s+\w+\s+{routine}\(([^)]*)\)", headers).groups()
    parameters = [" ".join(parameter.split()) for parameter in listed.split(",")]
    names = [re.search(r"(\w+)(\[\])?$", parameter)[1] for parameter in parameters]
    checks = [check_of(routine, *pair) for pair in zip(parameters, names, strict=True)]
    lines = [*filter(None, checks), f"return FORWARD({routine}, {', '.join(names)});"]
    body = "".join(f"    {line}\n" for line in lines)
    return f"\nSTAND_IN({status}, {routine}, {', '.join(parameters)})\n{{\n{body}}}\n"


def main(archive, include_dir, routines_path, options_path, *sources):
    shim = "".join(Path(source).read_text() for source in sources)
    written = set(re.findall(r"(?m)^STAND_IN\([^,]+,\s*(\w+)", shim))
    missing = called_by(archive) - written - NEED_NO_GPU
    routines = {name for name in missing if name.startswith(("cublas", "cusolver"))}
    if missing - routines:
        sys.exit(f"tests/shim needs a STAND_IN for {', '.join(sorted(missing - routines))}")
    paths = [Path(include_dir, name) for name in ("cublas_api.h", "cusolverDn.h")]
    headers = "".join(path.read_text(encoding="utf-8") for path in paths)
    headers = re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", headers)
    stand_ins = "".join(stand_in(routine, headers) for routine in sorted(routines))
    Path(routines_path).write_text(f'#include "tests/shim/linalg.h"\n{stand_ins}')
    Path(options_path).write_text("".join(f"--wrap={n}\n" for n in sorted(written | routines)))


if __name__ == "__main__":
    main(*sys.argv[1:])
