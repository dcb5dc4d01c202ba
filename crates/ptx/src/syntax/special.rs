//! The special registers, such as `%tid`.

/// A special register that has x, y and z components.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometry {
    ThreadId,
    BlockSize,
    BlockId,
    GridSize,
}

/// Which lanes a `%lanemask` register selects, relative to the thread's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    Equal,
    Below,
    AtOrBelow,
    Above,
    AtOrAbove,
}

/// One scalar special register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    /// The register and the component, from 0 for x to 3 for the unused w.
    Geometry(Geometry, u8),
    LaneId,
    LaneMask(Lanes),
    WarpId,
    WarpCount,
    MultiprocessorId,
    MultiprocessorCount,
    GridId,
    /// `%clock` and `%clock64`, or with `high`, `%clock_hi`.
    Clock {
        high: bool,
    },
    /// `%globaltimer` and `%globaltimer_lo`, or with `high`, `%globaltimer_hi`.
    Timer {
        high: bool,
    },
    DynamicSharedSize,
    TotalSharedSize,
    Environment(u8),
    /// `%pm0` and the like.
    PerformanceCounter,
    /// The start of the block's reserved shared memory, or with `end`, its end.
    Reserved {
        end: bool,
    },
    ReservedSize,
    /// A register for clusters or device-side graphs.
    Newer,
}

impl Special {
    /// The register called `name`. A vector register is given by its x component.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.strip_prefix('%')?;
        let numbered = |prefix, suffix, count| {
            name.strip_prefix(prefix)?.strip_suffix(suffix)?.parse::<u8>().ok().filter(|&number| number < count)
        };
        Some(match name {
            "tid" => Self::Geometry(Geometry::ThreadId, 0),
            "ntid" => Self::Geometry(Geometry::BlockSize, 0),
            "ctaid" => Self::Geometry(Geometry::BlockId, 0),
            "nctaid" => Self::Geometry(Geometry::GridSize, 0),
            "laneid" => Self::LaneId,
            "lanemask_eq" => Self::LaneMask(Lanes::Equal),
            "lanemask_lt" => Self::LaneMask(Lanes::Below),
            "lanemask_le" => Self::LaneMask(Lanes::AtOrBelow),
            "lanemask_gt" => Self::LaneMask(Lanes::Above),
            "lanemask_ge" => Self::LaneMask(Lanes::AtOrAbove),
            "warpid" => Self::WarpId,
            "nwarpid" => Self::WarpCount,
            "smid" => Self::MultiprocessorId,
            "nsmid" => Self::MultiprocessorCount,
            "gridid" => Self::GridId,
            "clock" | "clock64" => Self::Clock { high: false },
            "clock_hi" => Self::Clock { high: true },
            "globaltimer" | "globaltimer_lo" => Self::Timer { high: false },
            "globaltimer_hi" => Self::Timer { high: true },
            "dynamic_smem_size" => Self::DynamicSharedSize,
            "total_smem_size" => Self::TotalSharedSize,
            "clusterid"
            | "nclusterid"
            | "cluster_ctaid"
            | "cluster_nctaid"
            | "cluster_ctarank"
            | "cluster_nctarank"
            | "is_explicit_cluster"
            | "aggr_smem_size"
            | "current_graph_exec" => Self::Newer,
            "reserved_smem_offset_begin" | "reserved_smem_offset_0" | "reserved_smem_offset_1" => {
                Self::Reserved { end: false }
            }
            "reserved_smem_offset_end" => Self::Reserved { end: true },
            "reserved_smem_offset_cap" => Self::ReservedSize,
            _ if numbered("pm", "", 8).or(numbered("pm", "_64", 8)).is_some() => Self::PerformanceCounter,
            _ => Self::Environment(numbered("envreg", "", 32)?),
        })
    }
}
