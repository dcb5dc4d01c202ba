//! Finds the images that compilers embed in programs, libraries and archives.

use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use crate::format::binary_format;
use crate::{Error, Format, extent, identify};

/// The images in `file`. A host file has one for each source file, or none. Any other image is returned as it is.
pub fn split(file: &[u8]) -> Result<Vec<&[u8]>, Error> {
    match identify(file)? {
        Format::Host => embedded(file),
        Format::Archive => members(file),
        _ => Ok(vec![file]),
    }
}

fn members(archive: &[u8]) -> Result<Vec<&[u8]>, Error> {
    let damaged = |error| Error::damaged(Format::Archive.name(), error);
    let mut images = Vec::new();
    for member in ArchiveFile::parse(archive).map_err(damaged)?.members() {
        let member = member.and_then(|member| member.data(archive)).map_err(damaged)?;
        match identify(member) {
            Ok(Format::Host) => images.extend(embedded(member)?),
            Ok(Format::Archive) | Err(_) => {}
            Ok(_) => images.push(member),
        }
    }
    Ok(images)
}

fn embedded(host: &[u8]) -> Result<Vec<&[u8]>, Error> {
    let damaged = |error| Error::damaged(Format::Host.name(), error);
    let file = ElfFile64::<LittleEndian>::parse(host).map_err(damaged)?;
    let mut images = Vec::new();
    // With separate compilation the PTX is in the second section, and the first has only the linked machine code.
    for section in [".nv_fatbin", "__nv_relfatbin", ".hip_fatbin"].iter().filter_map(|name| file.section_by_name(name))
    {
        let mut rest = section.data().map_err(damaged)?;
        while let Some(start) = rest.iter().position(|&byte| byte != 0) {
            rest = &rest[start..];
            if !matches!(binary_format(&rest)?, Some(Format::Fatbin | Format::Bundle | Format::CompressedBundle)) {
                return Err(Error::damaged(Format::Host.name(), "its kernel section holds no fatbin or bundle"));
            }
            let (image, after) = rest.split_at(extent(&rest)?);
            images.push(image);
            rest = after;
        }
    }
    Ok(images)
}
