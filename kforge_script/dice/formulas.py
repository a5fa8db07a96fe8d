"""The arithmetic of the game: ids, commitments, the roll and the threshold."""

from fractions import Fraction

from blake3 import blake3

from kforge_script.tx import Outpoint
from kforge_script.tx.hashes import encode_outpoint

# Rooms of one program version always compile to the same bytes. All share these formulas.
PROGRAM_VERSION = 2
_FORMULAS_VERSION = 1
OUTCOMES = 65_536
BASIS_POINTS = 10_000
ROLL_DOMAIN = b"KASPAFORGE_DICE_ROLL_V1"


def game_id(network: str, anchor: Outpoint) -> bytes:
    """An anchor can be spent once, so no two funded rooms share an id."""
    name = network.encode()
    header = b"KFORGE_DICE_GAME_ID" + bytes([_FORMULAS_VERSION, len(name)])
    return blake3(header + name + encode_outpoint(anchor)).digest()


def house_commitment(game_id: bytes, seed: bytes) -> bytes:
    return blake3(b"KASPAFORGE_DICE_HOUSE_SEED_V1" + game_id + seed).digest()


def player_commitment(game_id: bytes, seed: bytes) -> bytes:
    return blake3(b"KASPAFORGE_DICE_PLAYER_SEED_V1" + game_id + seed).digest()


def roll_digest(game_id: bytes, house_seed: bytes, player_seed: bytes) -> bytes:
    return blake3(ROLL_DOMAIN + game_id + house_seed + player_seed).digest()


def roll(game_id: bytes, house_seed: bytes, player_seed: bytes) -> int:
    return int.from_bytes(roll_digest(game_id, house_seed, player_seed)[:2], "little")


def threshold(multiplier: Fraction, edge_bps: int) -> int:
    """The player wins with a roll below this."""
    return OUTCOMES * (BASIS_POINTS - edge_bps) // (BASIS_POINTS * multiplier)
