//! Checks a descriptor as a whole, and works out the attributes that follow from it.

use std::sync::Arc;

use super::Descriptor;
use super::program::{self, Program};
use crate::handle;
use crate::prelude::*;

/// Engine 0 is the quickest that MIOpen has, and engine 1 the quickest that gives the same bits each time.
const ENGINES: u64 = 2;
const DETERMINISTIC_ENGINE: i64 = 1;

impl Descriptor {
    pub fn program(&self) -> Result<&Arc<Program>> {
        self.program.as_ref().ok_or(Error::invalid_value("the descriptor has no graph"))
    }

    /// A finalized descriptor that has one child, and perhaps one number.
    fn around(kind: u32, (name, child): (u32, Self), number: Option<(u32, u64)>) -> Result<Self> {
        let mut parent = Self { kind, ..Self::default() };
        parent.put(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, Vec::new(), vec![Arc::new(child)]);
        number.into_iter().for_each(|(name, number)| parent.put_number(name, number));
        parent.finalize().map(|()| parent)
    }

    fn put_number(&mut self, name: u32, number: u64) {
        self.put(name, CUDNN_TYPE_INT64, vec![number], Vec::new());
    }

    pub fn finalize(&mut self) -> Result {
        match self.kind {
            CUDNN_BACKEND_TENSOR_DESCRIPTOR => drop(program::operand(self)?),
            CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR => drop(program::window(self)?),
            CUDNN_BACKEND_POINTWISE_DESCRIPTOR => drop(self.number(CUDNN_ATTR_POINTWISE_MODE)?),
            CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR => drop(program::pointwise_parts(self)?),
            CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR => {
                let operations = self.find(CUDNN_ATTR_OPERATIONGRAPH_OPS).map_or(&[][..], |it| &it.children);
                self.program = Some(Arc::new(Program::new(operations)?));
                self.put_number(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, ENGINES);
            }
            CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR => self.finalize_heuristics()?,
            CUDNN_BACKEND_ENGINE_DESCRIPTOR => self.finalize_engine()?,
            CUDNN_BACKEND_ENGINECFG_DESCRIPTOR => drop(self.engine()?),
            CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR => self.finalize_plan()?,
            CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR => {
                let [ids, pointers] = [CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS]
                    .map(|it| self.numbers(it));
                require(ids.len() == pointers.len(), "a variant pack needs a pointer for each id")?;
            }
            CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR | CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR => {
                return Err(Error::unsupported("no engine has knobs"));
            }
            _ => drop(Program::of_convolution(self)?),
        }
        self.is_final = true;
        Ok(())
    }

    fn engine(&self) -> Result<&Self> {
        self.child(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR)
    }

    fn graph(&self) -> Result<&Self> {
        self.child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
    }

    fn finalize_heuristics(&mut self) -> Result {
        let mode = self.number(CUDNN_ATTR_ENGINEHEUR_MODE)?;
        require(mode < CUDNN_HEUR_MODES_COUNT.into(), "there is no such mode")?;
        let graph = self.child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)?;
        let configuration = |index| {
            let (graph, index) =
                ((CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph.clone()), (CUDNN_ATTR_ENGINE_GLOBAL_INDEX, index));
            let engine = Self::around(CUDNN_BACKEND_ENGINE_DESCRIPTOR, graph, Some(index))?;
            Self::around(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, (CUDNN_ATTR_ENGINECFG_ENGINE, engine), None).map(Arc::new)
        };
        let results = (0..ENGINES).map(configuration).collect::<Result<_>>()?;
        self.put(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, Vec::new(), results);
        Ok(())
    }

    fn finalize_engine(&mut self) -> Result {
        let (index, mut program) =
            (self.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)?, Program::clone(self.graph()?.program()?));
        require(index.cast_unsigned() < ENGINES, "there is no such engine")?;
        program.convolution.is_deterministic = index == DETERMINISTIC_ENGINE;
        let notes = (index != DETERMINISTIC_ENGINE).then_some(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC.into());
        self.put(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, notes.into_iter().collect(), Vec::new());
        self.program = Some(Arc::new(program));
        Ok(())
    }

    fn finalize_plan(&mut self) -> Result {
        let engine =
            self.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)?.engine()?;
        let handle = self.number_or(
            CUDNN_ATTR_EXECUTION_PLAN_HANDLE,
            engine.graph()?.number_or(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 0),
        );
        let program = engine.program()?.clone();
        // With no GPU to ask, the workspace is borrowed when the plan runs.
        let bytes =
            handle::get(cudnnHandle_t(handle.cast_unsigned())).map_or(Ok(0), |it| program.workspace_bytes(&it))?;
        self.put_number(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, bytes as u64);
        self.program = Some(program);
        Ok(())
    }
}
