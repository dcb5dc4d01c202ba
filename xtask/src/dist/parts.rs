//! What the tree is made of.

/// One file that Cargo builds.
pub struct Part {
    /// The name that `--only` takes.
    pub name: &'static str,
    pub package: &'static str,
    /// The file's name in Cargo's folder.
    pub artifact: &'static str,
    /// Its place in the tree. Every library but the driver has its own folder, so that `lib/` on a search path never
    /// swaps a GPU for the mock.
    pub path: &'static str,
    /// Its other names, which are links beside it.
    pub links: &'static [&'static str],
}

/// The part that `cuhip setup` downloads with. It takes longer to build than all the others.
pub const FETCHER: &str = "fetch";

/// The part that has a profile of its own.
pub const AUDITOR: &str = "audit";

pub const PARTS: &[Part] = &[
    Part { name: "cli", package: "cuhip-cli", artifact: "cuhip", path: "bin/cuhip", links: &[] },
    Part { name: "driver", package: "cuhip", artifact: "libcuda.so", path: "lib/libcuda.so.1", links: &["libcuda.so"] },
    Part {
        name: AUDITOR,
        package: "cuhip-audit",
        artifact: "libcuhip_audit.so",
        path: "lib/cuhip/audit/libcuhip-audit.so",
        links: &[],
    },
    Part {
        name: "mock",
        package: "cuhip-mock",
        artifact: "libhsa_runtime64.so",
        path: "lib/cuhip/mock/libhsa-runtime64.so.1",
        links: &[],
    },
    Part {
        name: "nvrtc",
        package: "cuhip-nvrtc",
        artifact: "libcuhip_nvrtc.so",
        path: "lib/cuhip/nvrtc/libnvrtc.so.13",
        links: &["libnvrtc.so.12", "libnvrtc.so"],
    },
    Part {
        name: "nvjitlink",
        package: "cuhip-nvjitlink",
        artifact: "libcuhip_nvjitlink.so",
        path: "lib/cuhip/nvjitlink/libnvJitLink.so.13",
        links: &["libnvJitLink.so.12", "libnvJitLink.so"],
    },
    Part {
        name: FETCHER,
        package: "cuhip-fetch",
        artifact: "cuhip-fetch",
        path: "lib/cuhip/fetch/cuhip-fetch",
        links: &[],
    },
];
