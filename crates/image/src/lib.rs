//! Identifies kernel images and picks the best entry for a GPU.
