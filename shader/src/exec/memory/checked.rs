//! What an access means for one lane.

use core::cell::Cell;

use super::buffer::Descriptor;
use super::{Addressing, Request, interleave};
use crate::exec::{Bits, Context, LANES, Row, Vgpr};
use crate::math::join;
use crate::{FaultKind, Space};

/// Where some bytes of one lane are. The pointers are good for the access that asked.
#[derive(Clone, Copy)]
pub enum Place {
    Bytes {
        host: *mut u8,
        address: u64,
    },
    Scratch {
        row: *mut u8,
        offset: u32,
    },
    /// An aligned word of which only the low `len` bytes lie in the memory. Compilers make
    /// atomics on bytes and halves out of loads and atomics on the word around them.
    PartialWord {
        host: *mut u8,
        len: u32,
        fault: FaultKind,
    },
    /// Out of a buffer's range, where loads give zero and stores do nothing.
    Nowhere,
}

/// What an access comes to that would be `fault`, and has `len` bytes in the memory.
fn partial_word(
    request: &Request,
    host: *mut u8,
    len: u64,
    fault: FaultKind,
) -> Result<Place, FaultKind> {
    let is_word =
        request.element.bytes == 4 && host.addr().is_multiple_of(4) && (1..4).contains(&len);
    if is_word { Ok(Place::PartialWord { host, len: len as u32, fault }) } else { Err(fault) }
}

impl Context<'_> {
    pub(super) fn descriptor(&self, request: &Request, row: usize) -> Option<Descriptor> {
        let Addressing::Buffer(first) = request.address.addressing else { return None };
        let descriptor = Descriptor::read(self.scalars, first, row);
        Some(request.format.map_or(descriptor, |format| descriptor.with_format(format)))
    }

    /// Resolves `size` bytes that begin `skip` bytes into a lane's access.
    pub(super) fn place(
        &mut self,
        request: &Request,
        row: usize,
        lane: usize,
        skip: u32,
        size: u32,
    ) -> Result<Place, FaultKind> {
        let [low, high] =
            request.address.vector.map(|register| self.vector(register).lane(row, lane).get());
        let scalar = [0, 1].map(|word| request.address.scalar.word(self, word, row));
        let (distance, access) = (request.offset + skip as i32, request.access());
        let offset = low.wrapping_add(scalar[0]).wrapping_add_signed(distance);
        let within = |space, limit: u32| match u64::from(offset) + u64::from(size) <= limit.into() {
            true => Ok(()),
            false => Err(FaultKind::OutOfRange { space, offset, size, limit, access }),
        };
        let addressing = match request.address.addressing {
            Addressing::Flat => self.layout.flat_addressing(high),
            other => other,
        };
        let address = match addressing {
            Addressing::Lds => {
                let host = self.layout.lds_of(self.scalars, row).wrapping_add(offset as usize);
                return match within(Space::Lds, self.layout.lds_bytes) {
                    Ok(()) => Ok(Place::Bytes { host, address: offset.into() }),
                    Err(fault) => partial_word(
                        request,
                        host,
                        self.layout.lds_bytes.saturating_sub(offset).into(),
                        fault,
                    ),
                };
            }
            Addressing::Scratch => {
                within(Space::Scratch, self.launch.private_bytes)?;
                return Ok(Place::Scratch {
                    row: self.layout.scratch_of(&mut self.bus, self.scalars, row)?,
                    offset,
                });
            }
            Addressing::Buffer(_) => {
                let (id, offset) = (
                    self.vector(Vgpr::LANE_ID).lane(row, lane).get(),
                    low.wrapping_add_signed(distance),
                );
                let descriptor = self.descriptor(request, row);
                match descriptor
                    .and_then(|buffer| buffer.address(id, high, offset, scalar[0], size))
                {
                    Some(address) => address,
                    None => return Ok(Place::Nowhere),
                }
            }
            Addressing::Global | Addressing::Flat => join(low, high)
                .wrapping_add(join(scalar[0], scalar[1]))
                .wrapping_add_signed(distance.into()),
        };
        self.bus
            .resolve(address, size.into(), access)
            .map(|host| Place::Bytes { host, address })
            .or_else(|fault| {
                let region = self
                    .bus
                    .region(address)
                    .filter(|region| region.allows(access) && address.is_multiple_of(4))
                    .ok_or(fault)?;
                partial_word(request, region.host_of(address), region.room_from(address), fault)
            })
    }

    /// Copies `bytes` to or from memory, as the request says. Says whether they were in range.
    pub(super) fn copy(
        &mut self,
        request: &Request,
        row: usize,
        lane: usize,
        skip: u32,
        bytes: &mut [u8],
    ) -> Result<bool, FaultKind> {
        let copy = |host: *mut u8, bytes: &mut [u8]| {
            let (from, to) = if request.writes {
                (bytes.as_mut_ptr(), host)
            } else {
                (host, bytes.as_mut_ptr())
            };
            // SAFETY: `place` has checked the host's side for this length and direction.
            unsafe { from.copy_to(to, bytes.len()) }
        };
        match self.place(request, row, lane, skip, bytes.len() as u32)? {
            Place::Bytes { host, .. } => copy(host, bytes),
            Place::PartialWord { fault, .. } if request.writes || bytes.len() != 4 => {
                return Err(fault);
            }
            Place::PartialWord { host, len, .. } => copy(host, &mut bytes[..len as usize]),
            Place::Scratch { row, offset } => {
                for (byte, offset) in bytes.chunks_mut(1).zip(offset..=u32::MAX) {
                    copy(row.wrapping_add(interleave(offset, lane) as usize), byte);
                }
            }
            Place::Nowhere => return Ok(false),
        }
        Ok(true)
    }

    /// Calls `visit` for each active lane of a row, until one faults.
    #[inline(always)]
    pub(super) fn each_lane(
        &mut self,
        request: &Request,
        row: usize,
        mut visit: impl FnMut(&mut Self, usize) -> Result<(), FaultKind>,
    ) {
        for lane in Bits(self.scalars.at(request.mask, row).get()) {
            if self.failure.is_none()
                && let Err(kind) = visit(self, lane % LANES)
            {
                self.fail(kind, row, Some(lane));
            }
        }
    }

    /// Loads or stores a row, lane by lane.
    #[inline(never)]
    pub(super) fn transfer_checked(&mut self, request: &Request, row: usize, words: &[Cell<Row>]) {
        let size = usize::from(request.element.bytes);
        // A buffer checks each word against its range.
        let piece =
            if matches!(request.address.addressing, Addressing::Buffer(_)) { 4 } else { size };
        self.each_lane(request, row, |context, lane| {
            let mut element = [[0; 4]; 4];
            let cells = || words.iter().map(|word| &word.as_array_of_cells()[lane]);
            element
                .iter_mut()
                .zip(cells())
                .for_each(|(bytes, cell)| *bytes = cell.get().to_le_bytes());
            for (index, bytes) in element.as_flattened_mut()[..size].chunks_mut(piece).enumerate() {
                context.copy(request, row, lane, (index * piece) as u32, bytes)?;
            }
            element
                .iter()
                .zip(cells())
                .for_each(|(bytes, cell)| cell.set(u32::from_le_bytes(*bytes)));
            Ok(())
        });
    }
}
