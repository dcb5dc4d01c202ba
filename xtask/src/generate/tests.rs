use super::*;

/// Plans one file whose row starts on line 3.
fn generate(row: &str) -> Result<String> {
    let apis = Apis::read(&crate::workspace::root().join("mapping/cuda/inventory"))?;
    let mut table = Table::default();
    table.add("shared", "[types]\nCUstream = 'stream::resolve'\n[stubs]\nhipCtxSynchronize = 'It does nothing.'")?;
    table.add("area", &format!("# Title.\n\n{row}"))?;
    Ok(exports::area(&plan::area(&apis, &table, &table.areas[1])?))
}

#[test]
fn a_row_becomes_the_call_that_it_spells() {
    let row =
        "[cuMemcpyAsync]\nhip = 'hipMemcpyAsync'\nargs = ['dst', 'src', 'ByteCount', 'hipMemcpyDefault', 'hStream']";
    let text = generate(row).unwrap();
    assert!(text.contains("[cuMemcpyAsync, cuMemcpyAsync_ptsz]"), "{text}");
    assert!(
        text.contains("hipMemcpyAsync(dst as _, src as _, ByteCount, hipMemcpyDefault, hip_stream.pass())?"),
        "{text}"
    );
}

#[test]
fn a_bad_row_is_refused_with_its_file_and_line() {
    let cases = [
        ("[cuInvented]\nhip = 'hipInit'", "CUDA has no function of that name"),
        ("[cuInit]\nhip = 'hipInvented'", "HIP has no function hipInvented"),
        ("[cuInit]\nhipp = 'hipInit'", "unknown field `hipp`"),
        ("[cuInit]\nhip = 'hipInit'\nmanual = 'a::b'", "exactly one of"),
        ("[cuInit]\nhip = 'hipInit'", "`Flags` holds flags"),
        ("[cuInit]\nhip = 'hipInit'\nbits.Flags.CU_INVENTED = '0'", "CUDA has no constant CU_INVENTED"),
        ("[cuInit]\nhip = 'hipInit'\nargs = ['0']", "parameter `Flags` is unused"),
        ("[cuInit]\nhip = 'hipInit'\nargs = ['Flags + 1']", "neither a name nor a call"),
        ("[cuInit]\nmanual = 'a::b(flags)'", "`flags` is neither a constant nor a parameter (Flags)"),
        ("[cuInit]\nmanual = 'a::b'\nv2 = { manual = 'a::c' }", "no version 2"),
        ("[cuMemcpyAsync]\nhip = 'hipMemcpyAsync'", "takes 5 arguments"),
        ("[cuEventQuery]\nhip = 'hipEventQuery'", "CUevent, which has no conversion"),
        ("[cuMemcpy3DAsync]\nhip = 'hipDrvMemcpy3DAsync'", "CUDA_MEMCPY3D *, which has no conversion"),
        ("[cuMemcpyHtoD]\nhip = 'hipMemcpyHtoD'", "takes no stream"),
        ("[cuCtxSynchronize]\nhip = 'hipCtxSynchronize'\nv1 = {}", "must not be called: It does nothing."),
        ("[cuCtxCreate]\nmanual = 'a::b'", "needs a `v2` key"),
        ("[cuInit\n", "expected"),
    ];
    for (row, cause) in cases {
        let message = format!("{:#}", generate(row).expect_err(row));
        assert!(message.starts_with("mapping/cuda/area.toml:3: "), "{message}");
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn checked_in_files_are_what_the_table_gives() {
    run(Options { check: true, areas: Vec::new() }).unwrap();
}
