//! Each descriptor's attributes, and the ways to make one. Values are checked where they are used.

use crate::attributes::{boxed, descriptors, write};
use crate::common::combine::Matrices;
use crate::common::element::Element;
use crate::prelude::*;

/// Stands for the type of the result.
pub const NO_TYPE: u32 = u32::MAX;

descriptors! {
    Layout in cublasLtMatrixLayoutOpaque_t, b"LtLa" {
        CUBLASLT_MATRIX_LAYOUT_TYPE => kind: u32 = CUDA_R_32F,
        CUBLASLT_MATRIX_LAYOUT_ORDER => order: u32 = CUBLASLT_ORDER_COL,
        CUBLASLT_MATRIX_LAYOUT_ROWS => rows: u64 = 0,
        CUBLASLT_MATRIX_LAYOUT_COLS => columns: u64 = 0,
        CUBLASLT_MATRIX_LAYOUT_LD => leading: i64 = 0,
        CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT => count: i32 = 1,
        CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET => stride: i64 = 0,
        CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET => plane_offset: i64 = 0,
        CUBLASLT_MATRIX_LAYOUT_BATCH_MODE => batch_mode: u32 = CUBLASLT_BATCH_MODE_STRIDED,
    }

    Matmul in cublasLtMatmulDescOpaque_t, b"LtMa" {
        CUBLASLT_MATMUL_DESC_COMPUTE_TYPE => compute: u32 = CUBLAS_COMPUTE_32F,
        CUBLASLT_MATMUL_DESC_SCALE_TYPE => scale: u32 = CUDA_R_32F,
        CUBLASLT_MATMUL_DESC_POINTER_MODE => pointer_mode: u32 = CUBLASLT_POINTER_MODE_HOST,
        CUBLASLT_MATMUL_DESC_TRANSA => operation_a: u32 = CUBLAS_OP_N,
        CUBLASLT_MATMUL_DESC_TRANSB => operation_b: u32 = CUBLAS_OP_N,
        CUBLASLT_MATMUL_DESC_TRANSC => operation_c: u32 = CUBLAS_OP_N,
        CUBLASLT_MATMUL_DESC_FILL_MODE => fill: u32 = CUBLAS_FILL_MODE_FULL,
        CUBLASLT_MATMUL_DESC_EPILOGUE => epilogue: u32 = CUBLASLT_EPILOGUE_DEFAULT,
        CUBLASLT_MATMUL_DESC_BIAS_POINTER => bias: u64 = 0,
        CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE => bias_stride: i64 = 0,
        CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE => bias_kind: u32 = NO_TYPE,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER => auxiliary: u64 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD => auxiliary_leading: i64 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE => auxiliary_stride: i64 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE => auxiliary_kind: u32 = NO_TYPE,
        CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE => alpha_stride: i64 = 0,
        CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET => multiprocessors: i32 = 0,
        CUBLASLT_MATMUL_DESC_FAST_ACCUM => fast_sums: i8 = 0,
        CUBLASLT_MATMUL_DESC_EMULATION_DESCRIPTOR => emulation: u64 = 0,
        CUBLASLT_MATMUL_DESC_A_SCALE_POINTER => a_scale: u64 = 0,
        CUBLASLT_MATMUL_DESC_B_SCALE_POINTER => b_scale: u64 = 0,
        CUBLASLT_MATMUL_DESC_C_SCALE_POINTER => c_scale: u64 = 0,
        CUBLASLT_MATMUL_DESC_D_SCALE_POINTER => d_scale: u64 = 0,
        CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER => out_scale: u64 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER => auxiliary_scale: u64 = 0,
        CUBLASLT_MATMUL_DESC_AMAX_D_POINTER => maximum: u64 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER => auxiliary_maximum: u64 = 0,
        CUBLASLT_MATMUL_DESC_A_SCALE_MODE => a_scale_mode: u32 = 0,
        CUBLASLT_MATMUL_DESC_B_SCALE_MODE => b_scale_mode: u32 = 0,
        CUBLASLT_MATMUL_DESC_C_SCALE_MODE => c_scale_mode: u32 = 0,
        CUBLASLT_MATMUL_DESC_D_SCALE_MODE => d_scale_mode: u32 = 0,
        CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE => out_scale_mode: u32 = 0,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE => auxiliary_scale_mode: u32 = 0,
    }

    Transform in cublasLtMatrixTransformDescOpaque_t, b"LtTr" {
        CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE => scale: u32 = CUDA_R_32F,
        CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE => pointer_mode: u32 = CUBLASLT_POINTER_MODE_HOST,
        CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA => operation_a: u32 = CUBLAS_OP_N,
        CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB => operation_b: u32 = CUBLAS_OP_N,
    }

    Preference in cublasLtMatmulPreferenceOpaque_t, b"LtPr" {
        CUBLASLT_MATMUL_PREF_SEARCH_MODE => search: u32 = CUBLASLT_SEARCH_BEST_FIT,
        CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES => workspace: u64 = 0,
        CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK => reductions: u32 = CUBLASLT_REDUCTION_SCHEME_MASK,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES => a_alignment: u32 = 256,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES => b_alignment: u32 = 256,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES => c_alignment: u32 = 256,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES => d_alignment: u32 = 256,
        CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT => waves: f32 = 0.0,
        CUBLASLT_MATMUL_PREF_IMPL_MASK => implementations: u64 = u64::MAX,
    }

    Emulation in cublasLtEmulationDescOpaque_t, b"LtEm" {
        CUBLASLT_EMULATION_DESC_STRATEGY => strategy: u32 = 0,
        CUBLASLT_EMULATION_DESC_SPECIAL_VALUES_SUPPORT => special_values: u32 = 0xffff,
        CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_CONTROL => mantissa_control: u32 = 0,
        CUBLASLT_EMULATION_DESC_FIXEDPOINT_MAX_MANTISSA_BIT_COUNT => mantissa_bits: i32 = 0,
        CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_BIT_OFFSET => mantissa_offset: i32 = 0,
        CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_BIT_COUNT_POINTER => mantissa_count: u64 = 0,
    }

    Algorithm in cublasLtMatmulAlgo_t, b"LtAl" {
        CUBLASLT_ALGO_CONFIG_ID => id: i32 = 0,
        CUBLASLT_ALGO_CONFIG_TILE_ID => tile: u32 = 0,
        CUBLASLT_ALGO_CONFIG_SPLITK_NUM => splits: i32 = 1,
        CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME => reduction: u32 = CUBLASLT_REDUCTION_SCHEME_NONE,
        CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING => swizzling: u32 = 0,
        CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION => option: u32 = 0,
        CUBLASLT_ALGO_CONFIG_STAGES_ID => stages: u32 = 0,
        CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID => inner_shape: u16 = 0,
        CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID => cluster_shape: u16 = 0,
    }
}

/// Declares the two functions that make a descriptor from some of its fields: on the heap, and in the program's memory.
macro_rules! makers {
    ($($create:ident, $init:ident: $name:ident in $pointer:ty { $($field:ident: $ty:ty),* })*) => {$(
        pub fn $create(_: &Call, out: Out<$pointer>, $($field: $ty),*) -> Result {
            boxed(out, $name { $($field,)* ..Default::default() })
        }

        /// # Safety
        /// The pointer must be null or lead to that many bytes.
        pub unsafe fn $init(_: &Call, descriptor: $pointer, bytes: usize, $($field: $ty),*) -> Result {
            // SAFETY: the caller's promise.
            unsafe { write(descriptor, bytes, $name { $($field,)* ..Default::default() }) }
        }
    )*};
}

makers! {
    create_layout, init_layout: Layout in cublasLtMatrixLayout_t { kind: u32, rows: u64, columns: u64, leading: i64 }
    create_matmul, init_matmul: Matmul in cublasLtMatmulDesc_t { compute: u32, scale: u32 }
    create_transform, init_transform: Transform in cublasLtMatrixTransformDesc_t { scale: u32 }
}

impl Layout {
    /// The matrices at `address` after `operation`, with their rows and columns, as part of a batch of `count`.
    ///
    /// With `may_repeat`, a leading dimension of 0 makes one column or row stand for all.
    pub fn view(
        &self,
        address: u64,
        operation: cublasOperation_t,
        count: i32,
        may_repeat: bool,
    ) -> Result<(Matrices, [i64; 2])> {
        let size = |size: u64| i64::try_from(size).map_err(|_| Error::invalid_value("a size is too large"));
        let sizes = [size(self.rows)?, size(self.columns)?];
        let [length, lines] = match self.order {
            CUBLASLT_ORDER_COL => sizes,
            CUBLASLT_ORDER_ROW => [sizes[1], sizes[0]],
            CUBLASLT_ORDER_COL32..=CUBLASLT_ORDER_COL32_2R_4R4 => {
                return Err(Error::unsupported("the tiled orders of NVIDIA's integer kernels are not supported"));
            }
            _ => return Err(Error::invalid_value("there is no such order")),
        };
        if self.plane_offset != 0 {
            return Err(Error::unsupported("complex numbers in two planes are not supported"));
        }
        let leading = if lines == 1 { self.leading.max(length) } else { self.leading };
        require(leading >= length || may_repeat && leading == 0, "a leading dimension is too small")?;
        let steps = if self.order == CUBLASLT_ORDER_COL { [1, leading] } else { [leading, 1] };
        require(count >= 0 && [1, count].contains(&self.count), "the batches have different sizes")?;
        require(operation <= CUBLAS_OP_C, "there is no such operation")?;
        require(self.batch_mode <= CUBLASLT_BATCH_MODE_POINTER_ARRAY, "there is no such batch mode")?;
        let is_listed = self.batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY;
        require(!is_listed || self.count == count, "a list of matrices is too short")?;
        let steps = [steps[0], steps[1], if self.count == 1 { 0 } else { self.stride }];
        let matrices = Matrices { element: Element::of(self.kind)?, address, steps, is_listed };
        Ok(if operation == CUBLAS_OP_N { (matrices, sizes) } else { (transposed(matrices), [sizes[1], sizes[0]]) })
    }
}

pub fn transposed(matrices: Matrices) -> Matrices {
    let [row, column, batch] = matrices.steps;
    Matrices { steps: [column, row, batch], ..matrices }
}
