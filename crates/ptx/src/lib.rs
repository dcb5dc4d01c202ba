//! Compiles PTX text to LLVM IR text for AMD GPUs.
