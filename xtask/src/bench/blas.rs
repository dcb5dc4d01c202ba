//! What our cuBLAS adds to rocBLAS. `blas.c` does the timing.

use anyhow::{Context, Result, ensure};

use super::{Bench, Row, Target};
use crate::test::rocm::Rocm;
use crate::workspace;

const METHOD: &str = "The median of 100 products of order 32 into a stalled stream, on Debian's ROCm 7 and the mock. \
                      Both launch the same kernels.";

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let Ok(rocm) =
        Rocm::debian().inspect_err(|error| eprintln!("cuBLAS is left out, since it needs Debian's ROCm 7: {error}"))
    else {
        return Ok(Vec::new());
    };
    let cublas = cuhip_catalog::named("cublas").context("there is no cuBLAS")?;
    rocm.add_backends([cublas].into_iter())?;
    let program = bench.compile_c("blas", include_str!("blas.c"), &["-lcuda", "-ldl"])?;
    let command = |repeats: usize| {
        let mut command = rocm.command(bench.tree.cuhip().get_program().as_ref());
        command.env("CUHIP_CACHE_DIR", bench.folder.join("cache")).args(["run", "--mock=gfx1100", "--"]);
        command.arg(&program).arg(repeats.to_string()).arg(cublas.backends[0].sonames[0]);
        command
    };
    // With no repeats, each side makes one product. HIP's own kernels fill the memory.
    let counts = bench.folder.join("blas-counts");
    workspace::output(command(0).env("CUHIP_MOCK_COUNTS", &counts))?;
    let counts = std::fs::read_to_string(counts)?;
    let kernels: Vec<_> = counts.lines().filter(|line| !line.contains("__amd_rocclr")).collect();
    let (amds, ours) = kernels.split_at(kernels.len() / 2);
    ensure!(!ours.is_empty() && ours == amds, "cuBLAS and rocBLAS ran different kernels:\n{counts}");

    let output = workspace::output(&mut command(bench.repeats))?;
    let pair = |line: &str| line.split_once(' ').and_then(|(ours, amds)| ours.parse().ok().zip(amds.parse().ok()));
    let pairs: Vec<_> = output.lines().filter_map(pair).collect();
    ensure!(!pairs.is_empty(), "blas.c printed nothing");
    let [what, beside, method] = ["cublasSgemm", "rocblas_sgemm", METHOD].map(Into::into);
    Ok(vec![Row { what, beside, method, unit: "ns", pairs, target: Target::Times(1.05) }])
}
