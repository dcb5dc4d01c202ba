//! Finds and loads HIP and comgr.
