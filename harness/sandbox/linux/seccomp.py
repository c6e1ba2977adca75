"""A filter for the few system calls that reach past every namespace."""

import os
import struct
from errno import ENOSYS

# The audit code; `socket`; then add_key, request_key and keyctl, which hold the user's Kerberos and disk keys.
_MACHINES = {"x86_64": (0xC000003E, 41, (248, 249, 250)), "aarch64": (0xC00000B7, 198, (217, 218, 219))}
_IO_URING_SETUP = 425  # opens sockets with no call to `socket`
_AF_VSOCK = 40  # reaches the hypervisor, and under WSL Windows itself
_FIRST_X32_CALL = 0x40000000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _REFUSE = (_RETURN, 0, 0, 0x7FFF0000), (_RETURN, 0, 0, 0x00050000 | ENOSYS)


def program() -> bytes:
    steps = [_ALLOW]
    if machine := _MACHINES.get(os.uname().machine):
        architecture, socket_call, key_calls = machine
        steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), _REFUSE]
        steps += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _FIRST_X32_CALL), _REFUSE]
        for call in (*key_calls, _IO_URING_SETUP):
            steps += [(_IF_EQUAL, 0, 1, call), _REFUSE]
        steps += [(_IF_EQUAL, 1, 0, socket_call), _ALLOW]
        steps += [(_LOAD, 0, 0, _FIRST_ARGUMENT), (_IF_EQUAL, 0, 1, _AF_VSOCK), _REFUSE, _ALLOW]
    return b"".join(struct.pack("HBBI", *step) for step in steps)
