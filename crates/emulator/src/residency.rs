//! How many workgroups fit on the GPU together, and where each one's waves sit.

use crate::Arch;

const LDS_BYTES_PER_UNIT: u32 = 64 << 10;
/// A workgroup of several waves needs one.
const BARRIERS_PER_UNIT: u32 = 16;

/// What one workgroup takes.
pub struct Needs {
    pub waves: u32,
    pub wave_size: u32,
    pub vector_registers: u32,
    pub scalar_registers: u32,
    pub lds_bytes: u32,
    /// On a Radeon, whether it spreads over a pair of compute units.
    pub spans_pair: bool,
}

/// The places for one kernel's workgroups. A host is a compute unit, or a pair of them.
pub struct Residency {
    arch: Arch,
    hosts: u32,
    units_per_host: u32,
    groups_per_host: u32,
    waves_per_group: u32,
}

impl Residency {
    pub fn new(arch: Arch, compute_units: u32, needs: &Needs) -> Self {
        // Registers are counted in rows of 32 lanes.
        let (simds, wave_slots, register_rows, register_step, lds_step) = match arch {
            Arch::Gfx942 | Arch::Gfx90a => (4, 8, 1024, 16, 512),
            Arch::Gfx1030 => (2, 16, 1024, 16, 1024),
            Arch::Gfx1100 | Arch::Gfx1201 => (2, 16, 1536, 24, 1024),
        };
        let by_vectors =
            register_rows / (needs.vector_registers * needs.wave_size / 32).next_multiple_of(register_step);
        let by_scalars = if arch.is_cdna() { 800 / needs.scalar_registers.next_multiple_of(16) } else { wave_slots };
        let units = 1 + u32::from(needs.spans_pair);
        let limits = [
            Some(units * simds * wave_slots.min(by_vectors).min(by_scalars) / needs.waves),
            (units * LDS_BYTES_PER_UNIT).checked_div(needs.lds_bytes.next_multiple_of(lds_step)),
            (needs.waves > 1).then_some(units * BARRIERS_PER_UNIT),
        ];
        Self {
            arch,
            hosts: compute_units / units,
            units_per_host: units,
            groups_per_host: limits.into_iter().flatten().min().unwrap_or(0),
            waves_per_group: needs.waves,
        }
    }

    /// The workgroups that can be alive together.
    pub fn seats(&self) -> u32 {
        self.hosts * self.groups_per_host
    }

    /// The register that says where a wave runs. As on real chips, which have parts turned off, the numbers have gaps.
    pub fn hardware_id(&self, seat: u32, wave: u32) -> u32 {
        let (unit, slot) = (seat % self.hosts * self.units_per_host, seat / self.hosts * self.waves_per_group + wave);
        if self.arch.is_cdna() {
            let (engine, compute_unit) = (3 - unit % 4, 1 + 2 * (unit % 7));
            engine << 13 | compute_unit << 8 | (slot % 4) << 4 | (slot / 4)
        } else {
            let (pair, simds) = (unit / 2, 2 * self.units_per_host);
            let simd = (slot % 2) << 1 | (unit + slot % simds / 2) & 1;
            (1 + pair % 2 * 2) << 18 | (pair % 2) << 16 | (2 + pair / 2) << 10 | simd << 8 | (slot / simds)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SMALL: Needs =
        Needs { waves: 1, wave_size: 64, vector_registers: 8, scalar_registers: 16, lds_bytes: 0, spans_pair: false };

    #[test]
    fn each_resource_limits_the_workgroups_of_a_compute_unit() {
        let seats = |needs| Residency::new(Arch::Gfx942, 1, &needs).seats();
        assert_eq!(seats(SMALL), 32);
        assert_eq!([2100, 13_000].map(|lds_bytes| seats(Needs { lds_bytes, ..SMALL })), [25, 4]);
        assert_eq!(seats(Needs { vector_registers: 136, waves: 4, ..SMALL }), 3);
        assert_eq!(seats(Needs { scalar_registers: 104, ..SMALL }), 28);
        assert_eq!(seats(Needs { vector_registers: 136, waves: 16, ..SMALL }), 0);
        let wide = Needs { wave_size: 32, vector_registers: 104, spans_pair: true, ..SMALL };
        assert_eq!(Residency::new(Arch::Gfx1100, 2, &wide).seats(), 48);
    }

    #[test]
    fn no_two_resident_waves_share_an_id() {
        for (arch, spans_pair) in [(Arch::Gfx942, false), (Arch::Gfx1100, false), (Arch::Gfx1100, true)] {
            let residency = Residency::new(arch, 4, &Needs { waves: 2, spans_pair, ..SMALL });
            let ids: std::collections::HashSet<_> =
                (0..2 * residency.seats()).map(|wave| residency.hardware_id(wave / 2, wave % 2)).collect();
            assert_eq!(ids.len(), 128);
        }
    }
}
