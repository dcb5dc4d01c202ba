//! Names the library.

fn main() -> std::io::Result<()> {
    cuhip_front::build::name_library("libnvrtc")
}
