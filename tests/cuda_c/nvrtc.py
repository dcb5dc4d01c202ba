"""Compiles with whichever NVRTC the loader finds."""

import ctypes


class CompileError(Exception):
    """The log of a compile that failed."""


def to_ptx(source: bytes, name: str, options: list[str]) -> bytes:
    library, program, size = ctypes.CDLL("libnvrtc.so.13"), ctypes.c_void_p(), ctypes.c_size_t()

    def fetch(part: str) -> bytes:
        getattr(library, f"nvrtcGet{part}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value + 1)
        getattr(library, f"nvrtcGet{part}")(program, text)
        return text.value

    library.nvrtcCreateProgram(ctypes.byref(program), source, name.encode(), 0, None, None)
    try:
        if library.nvrtcCompileProgram(
            program, len(options), (ctypes.c_char_p * len(options))(*map(str.encode, options))
        ):
            raise CompileError(fetch("ProgramLog").decode(errors="replace"))
        return fetch("PTX")
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))
