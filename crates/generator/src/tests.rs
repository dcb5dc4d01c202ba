use super::*;

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// Plans one file of the driver, whose row starts on line 3.
fn generate(row: &str) -> Result<String> {
    let mut library = Library::without_rows(root(), "cuda")?;
    library
        .add_area("shared", "[types]\nCUstream = 'stream::resolve'\n[stubs]\nhipCtxSynchronize = 'It does nothing.'")?;
    library.add_area("area", &format!("# Title.\n\n{row}"))?;
    library.table.add_refusals(library.functions.keys())?;
    let plan = plan::library(&library)?;
    Ok(write::exports::area(&plan, plan.areas[1].0, &plan.areas[1].1))
}

#[test]
fn a_family_is_one_row_for_each_member() {
    let text = generate("['cuMemsetD{8,16}Async']\ncall = 'hipMemsetD{8,16}Async'").unwrap();
    assert!(
        text.contains("hipMemsetD8Async(dstDevice as _, uc, N,")
            && text.contains("hipMemsetD16Async(dstDevice as _, us, N,")
    );
}

#[test]
fn constants_pair_by_name() {
    let text = generate("[CUlimit]\npairs_with = 'hipLimit_t'\nunpaired = ['CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH']");
    let lonely = format!("{:#}", text.unwrap_err());
    assert!(lonely.contains("`unpaired`: CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT,"), "{lonely}");
    let text = generate(
        "[CUstreamCaptureMode]\npairs_with = 'hipStreamCaptureMode'\nunpaired = ['CU_STREAM_CAPTURE_MODE_RELAXED']",
    );
    let text = text.unwrap();
    assert!(text.contains("(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, hipStreamCaptureModeThreadLocal),\n])"), "{text}");
    assert!(text.contains(".refusing(&[CU_STREAM_CAPTURE_MODE_RELAXED])"), "{text}");
}

#[test]
fn a_wildcard_refuses_only_what_has_no_row() {
    let text =
        generate("[cuLogsCurrent]\nmanual = 'a::b'\n[[unsupported]]\nreason = 'No.'\nfunctions = ['cuLogs*']").unwrap();
    assert_eq!((text.matches("export!").count(), text.matches("refuse!").count()), (1, 4), "{text}");
}

#[test]
fn a_row_becomes_the_call_that_it_spells() {
    let row =
        "[cuMemcpyAsync]\ncall = 'hipMemcpyAsync'\nargs = ['dst', 'src', 'ByteCount', 'hipMemcpyDefault', 'hStream']";
    let text = generate(row).unwrap();
    assert!(text.contains("[cuMemcpyAsync, cuMemcpyAsync_ptsz]"), "{text}");
    assert!(
        text.contains("hipMemcpyAsync(dst as _, src as _, ByteCount, hipMemcpyDefault, to_stream.pass())?"),
        "{text}"
    );
}

#[test]
fn a_bad_row_is_refused_with_its_file_and_line() {
    let cases = [
        ("[cuInvented]\ncall = 'hipInit'", "CUDA has no function of that name"),
        ("[cuInit]\ncall = 'hipInvented'", "the backend has no function hipInvented"),
        ("[cuInit]\ncalls = 'hipInit'", "unknown field `calls`"),
        ("[cuInit]\ncall = 'hipInit'\nmanual = 'a::b'", "exactly one of"),
        ("[cuInit]\ncall = 'hipInit'", "`Flags` holds flags"),
        ("[cuInit]\ncall = 'hipInit'\nbits.Flags.CU_INVENTED = '0'", "CUDA has no constant CU_INVENTED"),
        ("[cuInit]\ncall = 'hipInit'\nargs = ['0']", "parameter `Flags` is unused"),
        ("[cuInit]\ncall = 'hipInit'\nargs = ['Flags + 1']", "neither a name nor a call"),
        ("[cuInit]\nmanual = 'a::b(a::c(Flags, flags))'", "`flags` is neither a constant nor a parameter"),
        ("[cuInit]\nmanual = 'a::b(a::c(Flags)'", "is neither a name nor a call"),
        ("[cuInit]\nmanual = 'a::b(flags)'", "`flags` is neither a constant nor a parameter (Flags)"),
        ("[cuInit]\nmanual = 'a::b'\nv2 = { manual = 'a::c' }", "no symbol for `v2`"),
        ("[cuMemcpyAsync]\ncall = 'hipMemcpyAsync'", "takes 5 arguments"),
        ("[cuEventQuery]\ncall = 'hipEventQuery'", "CUevent, which has no conversion"),
        ("[cuMemcpy3DAsync]\ncall = 'hipDrvMemcpy3DAsync'", "CUDA_MEMCPY3D *, which has no conversion"),
        ("[cuMemcpyHtoD]\ncall = 'hipMemcpyHtoD'", "takes no stream"),
        ("[cuCtxSynchronize]\ncall = 'hipCtxSynchronize'\nv1 = {}", "must not be called: It does nothing."),
        ("[cuCtxCreate]\nmanual = 'a::b'", "needs a `v2` key"),
        ("['cuMemsetD{8,16}Async']\ncall = 'hipMemsetD{8,16,32}Async'", "3 choices for a family of 2"),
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
    check(root()).unwrap();
}
