//! `cuhip check`: what in some files would not run.
//!
//! Each image of each file is a job. Its text is dropped when it has been checked, and so are its findings unless all
//! were asked for.

mod finding;
mod host;
mod kernels;
mod report;
mod verdict;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use cuhip_image::Target;

use crate::inputs::{self, Contents, Input};
use crate::output::Format;
use crate::parallel::{self, locked};
use finding::{Finding, Kind};
use kernels::{Checker, Inventory};
use report::{Collector, Place};

#[derive(clap::Args)]
pub struct Check {
    /// PTX, fat binaries, programs, libraries, or folders to search for them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The GPUs to check for [default: gfx1100,gfx942]
    #[arg(long, value_delimiter = ',', value_parser = known_gpu)]
    arch: Vec<Target>,
    /// List every finding, and not only the first few of each cause
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

fn known_gpu(name: &str) -> Result<Target, String> {
    let target: Target = name.parse()?;
    target
        .is_known()
        .then_some(target)
        .ok_or_else(|| "cuhip knows no AMD GPU of this name. `cuhip doctor` shows yours".into())
}

/// A file whose jobs are not all done.
struct OpenFile {
    contents: Contents,
    inventory: Mutex<Inventory>,
}

struct Job {
    file: Arc<OpenFile>,
    place: Place,
    /// Where the image lies. The job without one checks the file's imports.
    image: Option<std::ops::Range<usize>>,
    /// Its share of the file's size.
    bytes: u64,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        self.arch.iter().for_each(cuhip_jit::warn_if_untested);
        let (mut inputs, checker) = (inputs::expand(&self.files)?, Checker::new(&self.arch)?);
        inputs.retain(|input| input.is_named || !host::is_replaced(&input.path));
        let progress = parallel::progress_bar(inputs.iter().map(|input| input.bytes).sum(), "{bytes}/{total_bytes}")?;
        let collector = Mutex::new(Collector::new(inputs.iter().map(Input::name), self.all || self.format.json));
        let jobs = inputs.iter().enumerate().flat_map(|(index, input)| jobs(index, input, &collector));
        parallel::for_each(jobs, |Job { file, place, image, bytes }| {
            let findings = match image {
                Some(image) => checker.check(&file.contents, image, &file.inventory),
                None => host::check(&file.contents, &inputs[place.file].path),
            };
            file.contents.release();
            locked(&collector).add(place, findings);
            if let Some(OpenFile { contents, inventory }) = Arc::into_inner(file) {
                let (kernels, findings) = checker.finish(&contents, &mut locked(&inventory));
                locked(&collector).finish_file(place.file, kernels, findings);
            }
            progress.inc(bytes);
        })?;
        drop(progress);

        let report = locked(&collector).report();
        self.format.print(&report)?;
        Ok(if report.has(Kind::Unreadable) { crate::FAILED.into() } else { crate::exit_status(report.errors == 0) })
    }
}

fn jobs(index: usize, input: &Input, collector: &Mutex<Collector>) -> Vec<Job> {
    let place = |part| Place { file: index, part };
    let fail = |kind, message: String| locked(collector).add(place(1), vec![Finding::new(kind, None, message)]);
    let contents = match input.open() {
        Ok(contents) => contents,
        Err(error) => {
            let kind = if error.is::<cuhip_image::Error>() { Kind::Invalid } else { Kind::Unreadable };
            fail(kind, format!("it cannot be read: {}", error.root_cause()));
            return Vec::new();
        }
    };
    let images =
        cuhip_image::split(&contents).map_err(|error| fail(Kind::Invalid, error.to_string())).unwrap_or_default();
    let images: Vec<_> = images.into_iter().map(|image| contents.range_of(image)).collect();
    let rest = input.bytes.saturating_sub(images.iter().map(|image| image.len() as u64).sum());
    let file = Arc::new(OpenFile { contents, inventory: Mutex::default() });
    let parts = [(rest, None)].into_iter().chain(images.into_iter().map(|image| (image.len() as u64, Some(image))));
    parts
        .enumerate()
        .map(|(part, (bytes, image))| Job { file: file.clone(), place: place(part), image, bytes })
        .collect()
}
