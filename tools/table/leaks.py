"""Searching files for secrets, in the spellings that a program might write."""

import base64


def read_all(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def holding(files, secret):
    spellings = [
        secret,
        secret.hex().encode(),
        secret.hex().upper().encode(),
        base64.b64encode(secret)[:40],
        repr(secret)[2:-1].encode(),
        str(int.from_bytes(secret)).encode(),
    ]
    return [path for path, data in files.items() if any(each in data for each in spellings)]


def keys_leaked(stage):
    files = read_all(stage.folder)
    keys = [bytes.fromhex(path.read_text()) for path in stage.key_files.values()]
    return [path for key in keys for path in holding(files, key)]
