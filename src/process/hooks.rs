//! Tells the lower floors what to call in the higher ones.

use crate::areas::{COLLECTORS, NEW_THREAD, RELEASES};
use crate::{array, context, event, graph, kernel_services, launch, memory, module, stream};

pub fn connect() {
    NEW_THREAD.set(super::exit::watch_thread);
    COLLECTORS.set(&[kernel_services::collect, launch::timing::collect]);
    // Those that refer to others go first.
    RELEASES.set(&[
        graph::release,
        event::release,
        stream::release,
        module::release,
        array::release,
        kernel_services::release,
        memory::release,
        context::peer::release,
    ]);
    graph::capture::hooks::connect();
}
