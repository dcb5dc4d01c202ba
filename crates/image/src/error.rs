//! Why an image gives no code.

use crate::Target;

/// The advice for [`Error::NoPtx`]. Most who meet it have PyTorch from PyPI.
pub const HOW_TO_GET_PTX: &str = "Install a build that has PTX (of PyTorch, conda-forge's `pytorch=2.10.0=cuda129*`), \
                                  or rebuild with nvcc's flag -gencode arch=compute_86,code=compute_86";

/// Why an image gives no code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The bytes have no format that we know.
    #[error("this is not PTX, kernel source, a fatbin, an offload bundle or a code object")]
    Unrecognised,
    /// Text that no CUDA compiler reads either.
    #[error("this text is saved as UTF-16 or UTF-32. Save it as UTF-8")]
    WideText,
    /// The process cannot have the memory that unpacking needs.
    #[error("the {format} claims {size} bytes when unpacked, and there is not that much memory")]
    NoMemory {
        /// What the bytes claim to be.
        format: &'static str,
        /// What it claims.
        size: usize,
    },
    /// The format is known, and the bytes break its rules.
    #[error("the {format} is damaged: {problem}")]
    Damaged {
        /// What the bytes claim to be.
        format: &'static str,
        /// What is wrong.
        problem: String,
    },
    /// The image is past one of our limits.
    #[error("the {format} is too large: it claims {claimed} {unit}, and the limit is {limit}")]
    TooLarge {
        /// What the bytes claim to be.
        format: &'static str,
        /// What is counted.
        unit: &'static str,
        /// How many it claims.
        claimed: usize,
        /// How many are allowed.
        limit: usize,
    },
    /// A host library, program or archive has no kernels in it.
    #[error("this host file holds no fatbin or offload bundle")]
    NoKernels,
    /// An NVIDIA image has no PTX.
    #[error("it holds only NVIDIA's own code ({}) and no PTX, which AMD GPUs need. {HOW_TO_GET_PTX}", found.join(", "))]
    NoPtx {
        /// What it holds, such as `sm_86`.
        found: Vec<String>,
    },
    /// An AMD image is for other GPUs.
    #[error(
        "it has no code for {wanted}, only for {}. Rebuild it with --offload-arch={}",
        if found.is_empty() { "the host".into() } else { found.join(", ") }, wanted.processor()
    )]
    WrongTarget {
        /// The GPU that needs code.
        wanted: Target,
        /// The GPUs that it has code for.
        found: Vec<String>,
    },
}

impl Error {
    pub(crate) fn damaged(format: &'static str, problem: impl ToString) -> Self {
        Self::Damaged { format, problem: problem.to_string() }
    }

    /// Passes `claimed` on if it is within `limit`.
    pub(crate) fn limit(format: &'static str, unit: &'static str, claimed: usize, limit: usize) -> Result<usize, Self> {
        if claimed > limit { Err(Self::TooLarge { format, unit, claimed, limit }) } else { Ok(claimed) }
    }

    /// Whether the image is sound, and only lacks code for this GPU.
    pub fn is_missing_code(&self) -> bool {
        matches!(self, Self::NoPtx { .. } | Self::WrongTarget { .. })
    }
}
