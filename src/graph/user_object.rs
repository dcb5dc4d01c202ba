//! User objects: the program's resources, counted by the program, its graphs and their executables.

use parking_lot::Mutex;

use super::get;
use crate::prelude::*;
use crate::program::Destructor;

pub struct UserObject {
    handle: CUuserObject,
    destroy: Mutex<Option<Destructor>>,
    references: Mutex<u64>,
}

static OBJECTS: Table<CUuserObject, UserObject> = Table::new(Kind::UserObject);

impl UserObject {
    fn retain(&self, count: u32) {
        *self.references.lock() += u64::from(count);
    }

    fn release(&self, count: u32) -> Result {
        let mut references = self.references.lock();
        *references =
            references.checked_sub(count.into()).ok_or(Error::invalid_value("the object has fewer references"))?;
        if *references == 0 && OBJECTS.remove(self.handle).is_some() {
            drop(references);
            let destroy = self.destroy.lock().take();
            destroy.into_iter().for_each(Destructor::run);
        }
        Ok(())
    }
}

/// Some references that a graph or an executable holds.
pub struct Reference(Arc<UserObject>, u32);

impl Clone for Reference {
    fn clone(&self) -> Self {
        self.0.retain(self.1);
        Self(self.0.clone(), self.1)
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        // It fails only if the program has released references that were not its own.
        let _ = self.0.release(self.1);
    }
}

fn counted(handle: CUuserObject, count: u32) -> Result<Pinned<UserObject>> {
    check_count(count)?;
    OBJECTS.find(handle).ok_or_else(|| OBJECTS.invalid(handle, CUDA_ERROR_INVALID_VALUE))
}

fn check_count(count: u32) -> Result {
    require((1..=i32::MAX as u32).contains(&count), "the number of references is 0 or too large")
}

pub fn create(_: &Call, out: Out<CUuserObject>, destroy: Option<Destructor>, count: u32, flags: u32) -> Result {
    out.check().and_then(|()| check_count(count))?;
    require(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, "the flags must be CU_USER_OBJECT_NO_DESTRUCTOR_SYNC")?;
    require(destroy.is_some(), "the destructor is null")?;
    let (destroy, references) = (Mutex::new(destroy), Mutex::new(count.into()));
    out.write(OBJECTS.insert(|handle| UserObject { handle, destroy, references })?.handle)
}

pub fn retain(_: &Call, handle: CUuserObject, count: u32) -> Result {
    counted(handle, count).map(|object| object.retain(count))
}

pub fn release(_: &Call, handle: CUuserObject, count: u32) -> Result {
    counted(handle, count)?.release(count)
}

pub fn retain_in(_: &Call, graph: CUgraph, handle: CUuserObject, count: u32, flags: u32) -> Result {
    let (graph, object) = (get(graph)?, counted(handle, count)?);
    require(flags <= CU_GRAPH_USER_OBJECT_MOVE, "CUDA has no such flag")?;
    if flags != CU_GRAPH_USER_OBJECT_MOVE {
        object.retain(count);
    }
    graph.user_objects.lock().push(Reference(object.clone(), count));
    Ok(())
}

pub fn release_in(_: &Call, graph: CUgraph, handle: CUuserObject, count: u32) -> Result {
    let (graph, object) = (get(graph)?, counted(handle, count)?);
    let mut held = graph.user_objects.lock();
    let total: u64 = held.iter().filter(|held| held.0.handle == handle).map(|held| u64::from(held.1)).sum();
    // NVIDIA's driver ignores an object that the graph does not hold.
    if total == 0 {
        return Ok(());
    }
    require(total >= count.into(), "the graph has fewer references")?;
    let mut left = count;
    for reference in held.iter_mut().filter(|held| held.0.handle == handle) {
        let taken = reference.1.min(left);
        (reference.1, left) = (reference.1 - taken, left - taken);
    }
    held.retain(|reference| reference.1 != 0);
    drop(held);
    object.release(count)
}
