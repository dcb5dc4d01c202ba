//! The same as `cargo xtask generate`, for when a generated file that xtask itself needs does not compile.

fn main() -> anyhow::Result<()> {
    cuhip_generator::generate(".".as_ref())?.iter().for_each(|file| println!("wrote {file}"));
    Ok(())
}
