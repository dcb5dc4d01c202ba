//! AMD's disassembler, which comgr contains.
