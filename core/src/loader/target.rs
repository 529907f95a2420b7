//! Which devices a piece of code runs on.
//!
//! The numbers and rules are those of LLVM's AMDGPU usage guide ("ELF Header", "Target ID" and
//! "Generic Processor Versioning").

use core::fmt;

use crate::platform::{DeviceInfo, Gfx};

/// A processor with its XNACK and SRAM ECC settings. It displays as LLVM's target ID, such as
/// `gfx90a:sramecc+:xnack-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The chip or family.
    pub processor: Processor,
    /// Whether page faults must be retried, or `None` if either will do.
    pub xnack: Option<bool>,
    /// Whether SRAM ECC must be on, or `None` if either will do.
    pub sramecc: Option<bool>,
}

/// What code was compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Processor {
    /// One chip.
    Chip(Gfx),
    /// A family of chips, such as `gfx11-generic`, given by its first member.
    Generic(Gfx),
    /// A machine number that this loader does not know.
    Unknown(u8),
}

/// `EF_AMDGPU_MACH` values, each with its version as three hexadecimal fields: `0xb_0_0` is gfx1100.
#[rustfmt::skip]
const CHIPS: &[(u8, u16)] = &[
    (0x20, 0x600), (0x21, 0x601), (0x3a, 0x602), (0x22, 0x700), (0x23, 0x701), (0x24, 0x702),
    (0x25, 0x703), (0x26, 0x704), (0x3b, 0x705), (0x28, 0x801), (0x29, 0x802), (0x2a, 0x803),
    (0x3c, 0x805), (0x2b, 0x810), (0x2c, 0x900), (0x2d, 0x902), (0x2e, 0x904), (0x2f, 0x906),
    (0x30, 0x908), (0x31, 0x909), (0x3f, 0x90a), (0x32, 0x90c), (0x40, 0x940), (0x4b, 0x941),
    (0x4c, 0x942), (0x4f, 0x950), (0x33, 0xa10), (0x34, 0xa11), (0x35, 0xa12), (0x42, 0xa13),
    (0x36, 0xa30), (0x37, 0xa31), (0x38, 0xa32), (0x39, 0xa33), (0x3e, 0xa34), (0x3d, 0xa35),
    (0x45, 0xa36), (0x41, 0xb00), (0x46, 0xb01), (0x47, 0xb02), (0x44, 0xb03), (0x43, 0xb50),
    (0x4a, 0xb51), (0x55, 0xb52), (0x58, 0xb53), (0x48, 0xc00), (0x4e, 0xc01), (0x49, 0xc50),
    (0x5a, 0xc51),
];

/// The generic processors: machine number and members.
const FAMILIES: &[(u8, &[u16])] = &[
    (0x51, &[0x900, 0x902, 0x904, 0x906, 0x909, 0x90c]),
    (0x5f, &[0x940, 0x941, 0x942, 0x950]),
    (0x52, &[0xa10, 0xa11, 0xa12, 0xa13]),
    (0x53, &[0xa30, 0xa31, 0xa32, 0xa33, 0xa34, 0xa35, 0xa36]),
    (0x54, &[0xb00, 0xb01, 0xb02, 0xb03, 0xb50, 0xb51, 0xb52, 0xb53]),
    (0x59, &[0xc00, 0xc01]),
    (0x5b, &[0xc50, 0xc51]),
];

fn unpack(version: u16) -> Gfx {
    Gfx::new((version >> 8) as u8, (version >> 4 & 15) as u8, (version & 15) as u8)
}

impl Processor {
    /// Every processor that has a name, with its machine number.
    pub fn all() -> impl Iterator<Item = (u8, Self)> {
        let chips = CHIPS.iter().map(|&(number, gfx)| (number, Self::Chip(unpack(gfx))));
        let families =
            FAMILIES.iter().map(|(number, all)| (*number, Self::Generic(unpack(all[0]))));
        chips.chain(families)
    }

    /// The generic processor whose code also runs on `chip`, if there is one.
    fn family_of(chip: Gfx) -> Option<Self> {
        let (_, all) = FAMILIES.iter().find(|(_, all)| all.iter().any(|&m| unpack(m) == chip))?;
        Some(Self::Generic(unpack(all[0])))
    }

    /// The chip, or the first of the family.
    pub fn gfx(self) -> Option<Gfx> {
        match self {
            Self::Chip(gfx) | Self::Generic(gfx) => Some(gfx),
            Self::Unknown(_) => None,
        }
    }

    /// Whether code for this processor can be built with XNACK on or off.
    pub fn has_xnack(self) -> bool {
        self.gfx().is_some_and(|Gfx { major, minor, stepping }| {
            matches!(
                (major, minor, stepping),
                (8, 0, 1) | (8, 1, _) | (9, ..) | (10, 1, _) | (12, 5, _)
            )
        })
    }

    /// Whether code for this processor can be built with SRAM ECC on or off.
    pub fn has_sramecc(self) -> bool {
        self.gfx().is_some_and(|Gfx { major, minor, stepping }| {
            matches!((major, minor, stepping), (9, 0, 6 | 8 | 10) | (9, 4 | 5, _) | (12, 5, _))
        })
    }

    fn is_named(self, name: &str) -> bool {
        struct Rest<'a>(&'a str);
        impl fmt::Write for Rest<'_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                self.0 = self.0.strip_prefix(text).ok_or(fmt::Error)?;
                Ok(())
            }
        }
        let mut rest = Rest(name);
        fmt::write(&mut rest, format_args!("{self}")).is_ok() && rest.0.is_empty()
    }
}

impl Target {
    /// The target that describes `device` exactly.
    pub fn of(device: &DeviceInfo) -> Self {
        let processor = Processor::Chip(device.gfx);
        Self {
            processor,
            xnack: processor.has_xnack().then_some(device.xnack),
            sramecc: processor.has_sramecc().then_some(device.sramecc),
        }
    }

    /// Reads a target ID, such as `gfx1100`, `gfx11-generic` or `gfx90a:xnack+`.
    pub fn parse(id: &str) -> Option<Self> {
        let mut parts = id.split(':');
        let name = parts.next()?;
        let (_, processor) = Processor::all().find(|(_, processor)| processor.is_named(name))?;
        let mut target = Self { processor, xnack: None, sramecc: None };
        for feature in parts {
            match feature {
                "xnack+" | "xnack-" => target.xnack = Some(feature == "xnack+"),
                "sramecc+" | "sramecc-" => target.sramecc = Some(feature == "sramecc+"),
                _ => return None,
            }
        }
        Some(target)
    }

    /// Decodes the `e_flags` of a code object of this `version`.
    pub(super) fn from_elf_flags(flags: u32, version: u8) -> Self {
        let number = flags as u8;
        let processor = Processor::all()
            .find_map(|(known, processor)| (known == number).then_some(processor))
            .unwrap_or(Processor::Unknown(number));
        if version == 3 {
            // One bit each, with no way to say "either".
            let xnack = processor.has_xnack().then_some(flags & 0x100 != 0);
            let sramecc = processor.has_sramecc().then_some(flags & 0x200 != 0);
            return Self { processor, xnack, sramecc };
        }
        // Two bits each: unsupported, either, off, on.
        let setting = |bits: u32| (bits & 2 != 0).then_some(bits & 1 != 0);
        Self { processor, xnack: setting(flags >> 8), sramecc: setting(flags >> 10) }
    }

    /// The target of code for `self` linked with code for `other`, if the two can be linked.
    #[cfg(feature = "linking")]
    pub(super) fn merge(self, other: Self) -> Option<Self> {
        let merge = |a: Option<bool>, b: Option<bool>| (a.or(b) == b.or(a)).then_some(a.or(b));
        let (xnack, sramecc) =
            (merge(self.xnack, other.xnack)?, merge(self.sramecc, other.sramecc)?);
        (self.processor == other.processor).then_some(Self { xnack, sramecc, ..self })
    }

    /// How well code for this target suits `device`, or `None` if it cannot run there. The chip
    /// itself beats its family, and then a stated setting beats "either".
    pub fn fit(self, device: Self) -> Option<u8> {
        let exact = self.processor == device.processor;
        if !exact && Processor::family_of(device.processor.gfx()?) != Some(self.processor) {
            return None;
        }
        let setting = |code: Option<bool>, device: Option<bool>| match code {
            None => Some(0),
            Some(on) => (on == device.unwrap_or(false)).then_some(1),
        };
        let settings = setting(self.xnack, device.xnack)? + setting(self.sramecc, device.sramecc)?;
        Some(4 * u8::from(exact) + settings)
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Chip(gfx) => gfx.fmt(f),
            Self::Generic(Gfx { major, minor: 0, .. }) => write!(f, "gfx{major}-generic"),
            Self::Generic(Gfx { major, minor, .. }) => write!(f, "gfx{major}-{minor}-generic"),
            Self::Unknown(number) => write!(f, "unknown-{number:#x}"),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.processor.fmt(f)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}
