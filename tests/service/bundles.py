"""Files of several arrays, and forms, as bytes."""

import io
import json
import struct

import numpy as np

BOUNDARY = "----a1b2c3"
FORM_TYPE = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}


def to_npz(*positional, save=np.savez, **members):
    file = io.BytesIO()
    save(file, *positional, **members)
    return file.getvalue()


def from_npz(body):
    with np.load(io.BytesIO(body)) as members:
        return dict(members)


def with_tensors(header, data=b""):
    """A safetensors file with any header."""
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def tensor(dtype, shape, start, stop):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, stop]}


def to_form(**fields):
    """Bytes are files, and strings are text."""
    body = b""
    for name, content in fields.items():
        is_file = isinstance(content, bytes)
        head = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"'
        head += '; filename="some.file"\r\n\r\n' if is_file else "\r\n\r\n"
        body += head.encode() + (content if is_file else content.encode()) + b"\r\n"
    return body + f"--{BOUNDARY}--\r\n".encode()
