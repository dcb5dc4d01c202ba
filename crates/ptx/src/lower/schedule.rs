//! Waiting.

use super::Emitter;
use crate::ir::Value;

impl Emitter<'_> {
    /// Repeats `condition` until it holds, and lets the wave's other lanes run meanwhile.
    pub fn wait_until(&self, condition: impl FnOnce() -> Value) {
        self.repeat(|| self.not(condition()));
    }

    /// Waits for the lanes of the warp that `mask` names.
    pub fn sync_warp(&self, _mask: Value) {}
}
