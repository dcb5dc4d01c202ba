//! The same as `cargo xtask generate`, for when a generated file that xtask itself needs does not compile.

fn main() -> anyhow::Result<()> {
    let names: Vec<_> = std::env::args().skip(1).collect();
    cuhip_generator::generate(".".as_ref(), &names)?.iter().for_each(|file| println!("wrote {file}"));
    Ok(())
}
