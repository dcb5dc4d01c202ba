//! A GPU's place on the bus, and its link.

use std::path::Path;

use crate::card::{self, Card};
use crate::prelude::*;
use crate::session::Device;

const AMD_GRAPHICS: u64 = 0x1002;
/// Gigatransfers a second, as Linux writes them, from generation 1 on.
const SPEEDS: [f32; 6] = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0];

/// Takes `[domain:]bus:device[.function]`.
pub fn parse_address(text: &str) -> Option<([u32; 3], u32)> {
    let hex = |digits: &str| u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
    let (place, function) = text.split_once('.').unwrap_or((text, "0"));
    match place.split(':').map(hex).collect::<Option<Vec<_>>>()?[..] {
        [domain, bus, slot] => Some(([domain, bus, slot], hex(function)?)),
        [bus, slot] => Some(([0, bus, slot], hex(function)?)),
        _ => None,
    }
}

fn terminated<const N: usize>(text: &str) -> [c_char; N] {
    std::array::from_fn(|at| text.as_bytes().get(at).filter(|_| at + 1 < N).map_or(0, |&byte| byte as c_char))
}

fn describe(call: &Call, device: &Device) -> nvmlPciInfo_t {
    let [domain, bus, slot] = device.gpu.pci;
    let function = call.devices()[..device.index].iter().filter(|other| other.gpu.pci == device.gpu.pci).count();
    let id = |high, low| {
        let card = device.card().ok()?;
        card::small(card.number(high).ok()? << 16 | card.number(low).ok()?).ok()
    };
    nvmlPciInfo_t {
        busIdLegacy: terminated(&format!("{domain:04X}:{bus:02X}:{slot:02X}.{function:X}")),
        domain,
        bus,
        device: slot,
        pciDeviceId: id("device", "vendor").unwrap_or(0),
        pciSubSystemId: id("subsystem_device", "subsystem_vendor").unwrap_or(0),
        busId: terminated(&format!("{domain:08X}:{bus:02X}:{slot:02X}.{function:X}")),
    }
}

pub fn info(call: &Call, handle: nvmlDevice_t, out: Out<nvmlPciInfo_t>) -> Result {
    call.answer(handle, out, |device| Ok(describe(call, device)))
}

/// The structure of older programs has no room for the long address.
pub fn short_info(call: &Call, handle: nvmlDevice_t, out: Out<nvmlPciInfo_t>) -> Result {
    type Start = [u8; std::mem::offset_of!(nvmlPciInfo_t, busId)];
    let whole = describe(call, call.device(handle)?);
    // SAFETY: every version of the structure starts with these bytes, among which is no padding.
    unsafe { Out::new(out.as_ptr().cast::<Start>()).write((&raw const whole).cast::<Start>().read()) }
}

/// The card's end of the link to its slot. Most cards have a switch inside, whose own links say nothing of that one.
fn connector(card: &Card) -> &Path {
    let is_on_card = |folder: &&Path| card::number(&folder.join("vendor")).is_ok_and(|id| id == AMD_GRAPHICS);
    card.folder.ancestors().take_while(is_on_card).last().unwrap_or(&card.folder)
}

fn generation(file: &Path) -> Result<u32> {
    let text = card::text(file)?;
    let speed = text.split(' ').next().and_then(|speed| speed.parse().ok());
    let generation = (1..).zip(SPEEDS).find(|&(_, known)| Some(known) == speed);
    Ok(generation.ok_or_else(|| Error::unsupported(format!("the link's speed is {text:?}")))?.0)
}

/// Linux gives 0 or 255 where there is no link.
fn width(file: &Path) -> Result<u32> {
    let lanes = card::small(card::number(file)?)?;
    (1..=32).contains(&lanes).then_some(lanes).ok_or(Error::unsupported("the link's width is not known"))
}

/// The lower of the card's and the slot's. A virtual machine may show no slot.
fn best(device: &Device, name: &str, read: fn(&Path) -> Result<u32>) -> Result<u32> {
    let connector = connector(device.card()?);
    let of_card = read(&connector.join(name))?;
    Ok(read(&connector.with_file_name(name)).map_or(of_card, |of_slot| of_slot.min(of_card)))
}

pub fn current_generation(call: &Call, handle: nvmlDevice_t, out: Out<u32>) -> Result {
    call.answer(handle, out, |device| generation(&connector(device.card()?).join("current_link_speed")))
}

pub fn current_width(call: &Call, handle: nvmlDevice_t, out: Out<u32>) -> Result {
    call.answer(handle, out, |device| width(&connector(device.card()?).join("current_link_width")))
}

pub fn highest_generation(call: &Call, handle: nvmlDevice_t, out: Out<u32>) -> Result {
    call.answer(handle, out, |device| best(device, "max_link_speed", generation))
}

pub fn highest_width(call: &Call, handle: nvmlDevice_t, out: Out<u32>) -> Result {
    call.answer(handle, out, |device| best(device, "max_link_width", width))
}

pub fn replays(call: &Call, handle: nvmlDevice_t, out: Out<u32>) -> Result {
    call.answer(handle, out, |device| card::small(device.card()?.number("pcie_replay_count")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_reads_back_in_each_form_and_not_once_damaged() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let ([domain, bus, slot], function) =
                ([random.u32(..), random.u32(..256), random.u32(..32)], random.u32(..8));
            let mut long = format!("{domain:08X}:{bus:02x}:{slot:X}.{function}");
            assert_eq!(parse_address(&long), Some(([domain, bus, slot], function)));
            assert_eq!(parse_address(&format!("{domain:x}:{bus:x}:{slot:x}")), Some(([domain, bus, slot], 0)));
            assert_eq!(parse_address(&format!("{bus:x}:{slot:x}.{function}")), Some(([0, bus, slot], function)));
            long.insert(random.usize(..=long.len()), random.choice(['+', '-', ':', '.', 'g', '\u{e9}']).unwrap());
            assert_eq!(parse_address(&long), None, "{long}");
        }
    }
}
