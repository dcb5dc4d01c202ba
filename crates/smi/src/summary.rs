//! What is printed for people. Scripts search it for the versions, so their labels are NVIDIA's.

use std::fmt::Display;

use crate::fields::{bus_id, mebibytes};
use crate::nvml::{Gpu, Nvml, Process, Reading};
use crate::types::NVML_TEMPERATURE_GPU;

const CUHIP: &str = concat!("cuhip ", env!("CARGO_PKG_VERSION"));

fn shown(reading: Reading<impl Display>, unit: &str) -> String {
    reading.map_or_else(|_| "N/A".into(), |value| format!("{value}{unit}"))
}

fn columns<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [titles.map(String::from)].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let padded = |(column, cell)| format!("{cell:0$}  ", width(column));
    rows.iter().map(|row| row.iter().enumerate().map(padded).collect::<String>().trim_end().to_owned() + "\n").collect()
}

pub fn versions(nvml: &Nvml) -> String {
    let [driver, cuda] = [nvml.driver_version(), nvml.cuda_version()].map(|version| shown(version, ""));
    format!("NVIDIA-SMI version  : {driver} ({CUHIP})\nDRIVER version      : {driver}\nCUDA Version        : {cuda}\n")
}

pub fn list(gpus: &[Gpu]) -> String {
    let line = |gpu: &Gpu| {
        format!("GPU {}: {} (UUID: {})\n", shown(gpu.index(), ""), shown(gpu.name(), ""), shown(gpu.uuid(), ""))
    };
    gpus.iter().map(line).collect()
}

fn gpu_row(gpu: &Gpu) -> [String; 8] {
    let watts = |milliwatts: Reading<u32>| shown(milliwatts.map(|milliwatts| milliwatts / 1000), "W");
    let memory = gpu.memory().map(|memory| format!("{}MiB / {}MiB", mebibytes(memory.used), mebibytes(memory.total)));
    [
        shown(gpu.index(), ""),
        shown(gpu.name(), ""),
        shown(bus_id(gpu), ""),
        shown(gpu.fan_speed(), "%"),
        shown(gpu.temperature(NVML_TEMPERATURE_GPU), "C"),
        format!("{} / {}", watts(gpu.power()), watts(gpu.power_limit())),
        shown(memory, ""),
        shown(gpu.utilization().map(|rates| rates.gpu), "%"),
    ]
}

fn process_rows(processes: Vec<Process>, kind: &str) -> impl Iterator<Item = [String; 5]> {
    processes.into_iter().map(move |process| {
        let (gpu, memory) = (shown(process.gpu.index(), ""), mebibytes(process.bytes) + "MiB");
        [gpu, process.pid.to_string(), kind.into(), memory, shown(process.name(), "")]
    })
}

pub fn table(nvml: &Nvml, gpus: &[Gpu]) -> String {
    let [driver, cuda] = [nvml.driver_version(), nvml.cuda_version()].map(|version| shown(version, ""));
    let titles = ["GPU", "Name", "Bus-Id", "Fan", "Temp", "Power", "Memory-Usage", "GPU-Util"];
    let of_gpu = |gpu: &Gpu| process_rows(gpu.computing(), "C").chain(process_rows(gpu.drawing(), "G"));
    let mut processes = gpus.iter().flat_map(of_gpu).peekable();
    let processes = match processes.peek() {
        Some(_) => columns(["GPU", "PID", "Type", "Memory", "Process"], processes),
        None => "Linux shows no process on them.\n".into(),
    };
    format!(
        "NVIDIA-SMI {driver}    Driver Version: {driver}    CUDA Version: {cuda}\n\
         This is the nvidia-smi of {CUHIP}, which runs CUDA programs on these AMD GPUs.\n\n{}\n{processes}",
        columns(titles, gpus.iter().map(gpu_row)),
    )
}
