//! The attributes of kernel nodes. All but cooperation are hints that cannot change a result, so they are only kept.

use super::kernel::Kernel;
use super::node::{self, Node};
use crate::launch::attributes::Requests;
use crate::prelude::*;
use crate::unions::LaunchAttribute;

#[derive(Clone, Default)]
pub struct Attributes {
    given: Vec<CUlaunchAttribute>,
    pub is_cooperative: bool,
}

fn check_id(id: CUkernelNodeAttrID) -> Result {
    require(id != CU_LAUNCH_ATTRIBUTE_IGNORE, "a node has no attribute 0")
}

fn kernel(handle: CUgraphNode) -> Result<Pinned<Node>> {
    node::of_kind(handle, CU_GRAPH_NODE_TYPE_KERNEL)
}

pub fn get(_: &Call, handle: CUgraphNode, id: CUkernelNodeAttrID, out: Out<CUkernelNodeAttrValue>) -> Result {
    let (node, unset) = (kernel(handle)?, CUlaunchAttribute { id, ..Default::default() });
    check_id(id).and_then(|()| Requests::default().add(LaunchAttribute::unset(id)))?;
    let attributes = node.attributes.lock();
    let mut value = attributes.given.iter().find(|attribute| attribute.id == id).unwrap_or(&unset).value;
    if id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE {
        value.cooperative = attributes.is_cooperative.into();
    }
    out.write(value)
}

pub fn set(_: &Call, handle: CUgraphNode, given: Result<(CUlaunchAttribute, LaunchAttribute)>) -> Result {
    let (node, (attribute, meaning)) = (kernel(handle)?, given?);
    let mut requests = Requests::default();
    check_id(attribute.id).and_then(|()| requests.add(meaning))?;
    require(requests.events.is_empty(), "a node signals events through edges, not attributes")?;
    node.work().kernel().filter(|_| requests.is_cooperative).map_or(Ok(()), Kernel::check_cooperative)?;
    let mut attributes = node.attributes.lock();
    if attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE {
        attributes.is_cooperative = requests.is_cooperative;
    }
    attributes.given.retain(|other| other.id != attribute.id);
    attributes.given.push(attribute);
    Ok(())
}

pub fn copy(_: &Call, target: CUgraphNode, source: CUgraphNode) -> Result {
    let attributes = kernel(source)?.attributes.lock().clone();
    *kernel(target)?.attributes.lock() = attributes;
    Ok(())
}
