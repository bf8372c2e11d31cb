"""Writes H.264 with each field in a packet of its own, as camcorders do and x264 cannot."""

import sys
from pathlib import Path

FRAMES, GROUP = 48, 8


def golomb(value: int) -> str:
    bits = f"{value + 1:b}"
    return "0" * (len(bits) - 1) + bits


def unit(header: int, bits: str) -> bytes:
    bits += "1" + "0" * (-(len(bits) + 1) % 8)
    escaped = bytearray()
    for byte in int(bits, 2).to_bytes(len(bits) // 8, "big"):
        if escaped[-2:] == b"\0\0" and byte <= 3:
            escaped.append(3)
        escaped.append(byte)
    return bytes([0, 0, 0, 1, header]) + escaped


def parameter_sets() -> bytes:
    """Main profile, one macroblock in a field, 12 frames a second and no reordering."""
    timing = f"00001{1:032b}{24:032b}1000" + "11" + golomb(0) * 5 + golomb(2)
    sequence = f"{77:08b}{0:08b}{30:08b}" + "".join(map(golomb, (0, 0, 2, 2))) + "0"
    sequence += golomb(0) * 2 + "0010" + "1" + timing
    picture = golomb(0) * 2 + "00" + golomb(0) * 3 + "000" + golomb(0) * 3 + "000"
    return unit(0x67, sequence) + unit(0x68, picture)


def field(frame: int, is_bottom: bool) -> bytes:
    """Even frames are stored as plain samples, and odd ones repeat them."""
    is_idr, is_intra = frame % GROUP == 0 and not is_bottom, frame % 2 == 0
    bits = golomb(0) + golomb(7 if is_intra else 5) + golomb(0)
    bits += f"{frame % GROUP:04b}1{is_bottom:b}" + (golomb(frame // GROUP) if is_idr else "")
    bits += ("00" if is_idr else "0" if is_intra else "000") + golomb(0)
    if not is_intra:
        return unit(0x61, bits + golomb(1))
    bits += golomb(25)
    bits += "0" * (-len(bits) % 8) + f"{20 + 4 * frame + 9 * is_bottom:08b}" * 256
    return unit(0x65 if is_idr else 0x61, bits + f"{128:08b}" * 128)


fields = (field(frame, is_bottom) for frame in range(FRAMES) for is_bottom in (False, True))
Path(sys.argv[1]).write_bytes(parameter_sets() + b"".join(fields))
