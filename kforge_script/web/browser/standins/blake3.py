import services


class blake3:
    def __init__(self, data: bytes = b"", *, key: bytes | None = None) -> None:
        self._data, self._key = bytes(data), key

    def update(self, data: bytes) -> None:
        self._data += data

    def digest(self) -> bytes:
        return bytes.fromhex(services.blake3(self._data.hex(), self._key and self._key.hex()))
