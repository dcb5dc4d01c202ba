//! `nvidia-smi`, as scripts find and read it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::*;

/// It is found on the path that `cuhip run` has set.
fn smi(arguments: &[&str]) -> String {
    let finished = Finished::run(program("nvidia-smi").args(arguments));
    assert_eq!(finished.stderr, "");
    finished.stdout
}

#[test]
fn the_list_has_every_gpu_of_the_driver() {
    let line = |(device, uuid)| {
        let name = text(|out, length| status!(cuDeviceGetName(out, length as i32, device)));
        format!("GPU {device}: {name} (UUID: {uuid})\n")
    };
    let lines: Vec<_> = (0..).zip(drivers_uuids()).map(line).collect();
    assert_eq!(Finished::run(program("nvidia-smi").arg("-L").env("CUDA_VISIBLE_DEVICES", "")).stdout, lines.concat());
    let last = lines.len() - 1;
    let ids = format!("--id={},{},0", drivers_uuids()[last], drivers_address(last as i32));
    assert_eq!(smi(&["--list-gpus", &ids]), [&*lines[last], &lines[last], &lines[0]].concat());
}

#[test]
fn a_query_has_nvidias_form() {
    isolated(&[], || {
        let _machine = Machine::new();
        let query = |format| {
            let fields =
                "--query-gpu=index,compute_cap, memory.used,utilization.gpu,power.draw,clocks.mem,pstate,serial";
            smi(&["-i", "0", fields, format])
        };
        let header = "index, compute_cap, memory.used [MiB], utilization.gpu [%], power.draw [W], \
                      clocks.current.memory [MHz], pstate, serial\n";
        let with_units = "0, 8.6, 300 MiB, 73 %, 187.25 W, 456 MHz, [N/A], [N/A]\n";
        assert_eq!(query("--format=csv"), format!("{header}{with_units}"));
        assert_eq!(query("--format=csv,noheader"), with_units);
        assert_eq!(query("--format=nounits,csv"), format!("{header}0, 8.6, 300, 73, 187.25, 456, [N/A], [N/A]\n"));
    });
}

#[test]
fn every_listed_field_can_be_asked_for() {
    isolated(&[], || {
        let machine = Machine::new();
        machine.compute(99, "a,b\n\u{1b}[31m", 3 * MIB);
        let all = |subject: &str| {
            let help = smi(&[&format!("--help-query-{subject}")]);
            let names: Vec<_> = help.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect();
            let row = smi(&[&format!("--query-{subject}"), &names.join(","), "--format=csv,noheader,nounits", "-i0"]);
            let cells: Vec<_> = row.strip_suffix('\n').unwrap().split(',').map(|it| it.trim().to_owned()).collect();
            assert!(cells.len() == names.len() && !row.contains("Error"), "{row}");
            names.into_iter().zip(cells).collect::<std::collections::HashMap<_, _>>()
        };
        let (gpu, process) = (all("gpu"), all("compute-apps"));
        let fields = ["pci.device_id", "pcie.link.gen.max", "temperature.gpu", "fan.speed", "enforced.power.limit"];
        assert_eq!(fields.map(|name| &gpu[name]), ["0x744C1002", "3", "54", "40", "303.00"]);
        assert_eq!(gpu["memory.total"], (machine.memory_bytes / MIB).to_string());
        assert_eq!(gpu["timestamp"].replace(|it: char| it.is_ascii_digit(), "0"), "0000/00/00 00:00:00.000");
        assert_eq!(["pid", "process_name", "used_gpu_memory"].map(|name| &process[name]), ["99", "a b??[31m", "3"]);
        assert_eq!([&gpu["uuid"], &process["gpu_uuid"]], [&drivers_uuids()[0]; 2]);
    });
}

#[test]
fn the_summary_says_whose_it_is() {
    isolated(&[], || {
        let machine = Machine::new();
        machine.compute(99, "solver", 3 * MIB);
        let summary = smi(&[]).split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        let readings = format!("40% 54C 187W / 303W 300MiB / {}MiB 73%\n", machine.memory_bytes / MIB);
        for part in
            ["nvidia-smi of cuhip", "Driver Version: 580.", "CUDA Version: 13.0", &readings, "0 99 C 3MiB solver"]
        {
            assert!(summary.contains(part), "{part:?} is not in:\n{summary}");
        }
        assert!(smi(&["--version"]).contains("(cuhip "));
    });
}

#[test]
fn a_loop_has_one_header_and_ends_with_its_reader() {
    let mut command = program("nvidia-smi");
    command.args(["--query-gpu=index", "--format=csv", "-i", "0", "-lms", "1"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let lines: Vec<_> = BufReader::new(child.stdout.take().unwrap()).lines().take(4).map(Result::unwrap).collect();
    assert_eq!(lines, ["index", "0", "0", "0"]);
    assert_eq!(child.wait().unwrap().code(), None);
}

#[test]
fn a_failure_has_nvidias_status_and_prints_no_rows() {
    let cases: [(&[&str], &str, i32, &str); 7] = [
        (&["--query-gpu=name,colour", "--format=csv"], "", 2, "\"colour\""),
        (&["--query-gpu=name"], "", 2, "--format"),
        (&["--query-gpu=name", "--format=noheader"], "", 2, "csv[,noheader]"),
        (&["-L", "--query-gpu=name", "--format=csv"], "", 2, "cannot be used with"),
        (&["-pm", "1"], "", 2, "unexpected argument"),
        (&["-L", "-i", "0,99"], "", 6, "no GPU is \"99\""),
        (&["-L"], "RANDOM", 9, "CUDA_DEVICE_ORDER"),
    ];
    for (arguments, order, status, words) in cases {
        let output = program("nvidia-smi").args(arguments).env("CUDA_DEVICE_ORDER", order).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && output.stdout.is_empty() && said.contains(words), "{output:?}");
    }
}
