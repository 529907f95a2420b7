//! Loads, stores and atomics.

use super::builder::Builder;
use super::value::Value;
use crate::Instruction;
use crate::exec::cross_lane::{Pull, Push, Swizzle};
use crate::exec::memory::{
    Address, Addressing, Count, Formatted, ScalarBufferLoad, scalar_load_handler, transfer_handler,
};
use crate::exec::ramp::{Footprint, Registers};
use crate::exec::{Alu, Request, Sgpr, Source, Vgpr};
use crate::isa::{DsFields, Format, Operand};
use crate::math::choose;
use crate::simd::Handler;
use crate::table::integer::v_lshlrev_b32;
use crate::table::memory::NO_GDS;
use crate::table::modifier::keep_bits;
use crate::table::{Action, CrossLane, Element, Opcode, Part, Traits, Transfer, Type};

/// The registers of an access. An atomic has no result unless it returns the old value.
#[derive(Clone, Copy)]
struct Data {
    sources: [u8; 2],
    result: Option<u8>,
}

impl Data {
    /// Outside LDS, an atomic's second operand follows its first.
    fn adjacent(opcode: &Opcode, first: u8, result: u8, returns: bool) -> Self {
        let second = first.saturating_add(opcode.signature.result.registers() as u8);
        let has_result = returns || !matches!(opcode.action, Action::Atomic(_));
        Self { sources: [first, second], result: has_result.then_some(result) }
    }
}

impl Builder<'_> {
    /// A request of the instruction in hand, with no operands yet.
    pub(super) fn request(&self) -> Request {
        Request {
            address: Address {
                addressing: Addressing::Lds,
                vector: [Vgpr::ZERO; 2],
                scalar: Source::constant(0),
            },
            offset: 0,
            element: Element::of(4),
            writes: false,
            data: [Vgpr::ZERO; 2],
            result: Vgpr::ZERO.0,
            mask: Sgpr::ALL_LANES,
            plan: 0,
            extent: 0,
            format: None,
            position: self.position,
        }
    }

    /// Emits a vector load, store or atomic.
    fn access(&mut self, opcode: &Opcode, request: Request, data: Data) {
        let mut request = Request { mask: self.exec(), ..request };
        let (handler, registers) = match opcode.action {
            Action::Transfer(transfer) => {
                request.writes = transfer.is_store();
                if request.writes {
                    request.data[0] = self.vgpr(data.sources[0], transfer.registers());
                }
                let handler = match transfer {
                    Transfer::Load(element) | Transfer::Store(element) => {
                        request = self.planned(Request { element, ..request });
                        transfer_handler(self.simd, &request)
                    }
                    Transfer::LoadFormat(components, part)
                    | Transfer::StoreFormat(components, part) => {
                        request.element = Element { part, ..Element::of(components) };
                        Handler::portable::<Formatted>()
                    }
                };
                (handler, choose(request.writes, 0, transfer.registers()))
            }
            Action::Atomic(handler) => {
                let registers = opcode.signature.result.registers();
                for index in 0..opcode.signature.source_count().min(2) {
                    request.data[index] = self.vgpr(data.sources[index], registers);
                }
                request = self.planned(Request {
                    element: Element::of(4 * registers as u8),
                    writes: true,
                    ..request
                });
                (handler.0, registers)
            }
            _ => return,
        };
        if let Some(result) = data.result.filter(|_| registers > 0) {
            request.result = self.vgpr(result, registers).0;
            self.wrote_vectors(Vgpr(request.result), registers);
        }
        let writes = Registers::of(Vgpr(request.result), registers);
        let reads = match opcode.action {
            // These have their addresses from the plan, which fills them in if it needs to.
            Action::Transfer(Transfer::Load(Element { part: Part::Whole, .. })) => Registers::NONE,
            Action::Transfer(transfer @ Transfer::Store(_)) => {
                Registers::of(request.data[0], transfer.registers())
            }
            _ => self.named,
        };
        self.push_request(handler, request, Footprint { reads, writes });
    }

    /// Four times each lane's number.
    fn lane_offsets(&mut self) -> Vgpr {
        let offsets = self.vector_temporary(1);
        self.vector(Alu::new(
            v_lshlrev_b32::ARITHMETIC,
            offsets.0,
            &[Value::constant(2), Value::vector(Vgpr::LANE_ID)],
        ));
        offsets
    }

    pub(super) fn flat(&mut self, instruction: &Instruction) {
        let (opcode, fields) = (instruction.opcode, instruction.flat_fields());
        let addressing = match instruction.format {
            Format::Flat => Addressing::Flat,
            Format::Scratch => Addressing::Scratch,
            _ => Addressing::Global,
        };
        let vector = match fields.address {
            _ if opcode.has(Traits::LANE_ADDRESS) => [self.lane_offsets(), Vgpr::ZERO],
            Some(first) if fields.base.is_none() && addressing != Addressing::Scratch => {
                let low = self.vgpr(first, 2);
                [low, low.plus(1)]
            }
            Some(offset) => [self.vgpr(offset, 1), Vgpr::ZERO],
            None => [Vgpr::ZERO; 2],
        };
        let scalar = Source::scalar(fields.base.map_or(Sgpr::ZERO, Sgpr));
        let request = Request {
            address: Address { addressing, vector, scalar },
            offset: fields.offset,
            ..self.request()
        };
        self.access(
            opcode,
            request,
            Data::adjacent(opcode, fields.data, fields.result, fields.glc),
        );
    }

    pub(super) fn buffer(&mut self, instruction: &Instruction) {
        let (opcode, fields) = (instruction.opcode, instruction.buffer_fields());
        if fields.tfe {
            self.refuse(opcode.name, "TFE reports on partly resident textures");
        }
        let address = Address {
            addressing: Addressing::Buffer(Self::sgpr(fields.descriptor)),
            vector: [fields.vector_offset, fields.index]
                .map(|register| register.map_or(Vgpr::ZERO, |first| self.vgpr(first, 1))),
            scalar: self.value(fields.scalar_offset, Type::I32).word(0).source,
        };
        let request =
            Request { address, offset: fields.offset, format: fields.format, ..self.request() };
        self.access(opcode, request, Data::adjacent(opcode, fields.data, fields.data, fields.glc));
    }

    pub(super) fn ds(&mut self, instruction: &Instruction) {
        let (opcode, fields) = (instruction.opcode, instruction.ds_fields());
        if fields.gds {
            self.refuse(opcode.name, NO_GDS);
        }
        let mut request = Request { offset: fields.offset.into(), ..self.request() };
        if opcode.has(Traits::NO_ADDRESS) {
            let base = self.scalar_temporary();
            self.scalar(
                keep_bits::ARITHMETIC,
                base,
                &[Value::scalar(Sgpr::M0), Value::constant(0xffff)],
            );
            request.address.scalar = Source::scalar(base);
        } else {
            request.address.vector[0] = self.vgpr(fields.address, 1);
        }
        if opcode.has(Traits::LANE_ADDRESS) {
            request.address.vector[0] = self.lane_offsets();
        }
        let returns = opcode.has(Traits::RETURNS) || !matches!(opcode.action, Action::Atomic(_));
        let data = Data { sources: fields.data, result: returns.then_some(fields.result) };
        match opcode.action {
            Action::CrossLane(kind) => self.ds_cross_lane(kind, &fields, request),
            _ if opcode.has(Traits::TWO_ADDRESSES) => self.two_accesses(opcode, &fields, request),
            _ => self.access(opcode, request, data),
        }
    }

    fn two_accesses(&mut self, opcode: &Opcode, fields: &DsFields, mut request: Request) {
        let (registers, has_result) = match opcode.action {
            Action::Transfer(transfer) => (transfer.registers() as u8, !transfer.is_store()),
            _ => (opcode.signature.result.registers() as u8, true),
        };
        let step = 4 * i32::from(registers) * choose(opcode.has(Traits::STRIDE_64), 64, 1);
        // The access whose result replaces the address, or the other's data, must come last.
        let overwritten =
            |register: u8| has_result && register.wrapping_sub(fields.result) < registers;
        let is_exchange = matches!(opcode.action, Action::Atomic(_));
        if is_exchange && overwritten(fields.address) {
            request.address.vector[0] = self.copy(Value::vector(request.address.vector[0]));
        }
        let is_reversed =
            if is_exchange { overwritten(fields.data[1]) } else { overwritten(fields.address) };
        for index in choose(is_reversed, [1, 0], [0, 1]) {
            let offset = step * i32::from(fields.offset.to_le_bytes()[index]);
            let result = fields.result.saturating_add(index as u8 * registers);
            let data = Data { sources: [fields.data[index]; 2], result: Some(result) };
            self.access(opcode, Request { offset, ..request }, data);
        }
    }

    fn ds_cross_lane(&mut self, kind: CrossLane, fields: &DsFields, request: Request) {
        let (result, mask) = (self.vgpr(fields.result, 1), self.exec());
        let address = Value::vector(request.address.vector[0]);
        let alu = |values: &[Value]| Alu {
            mask,
            variant: fields.offset.into(),
            ..Alu::moving(result.0, values)
        };
        match kind {
            CrossLane::Swizzle => self.vector_step::<Swizzle>(alu(&[address])),
            CrossLane::Pull | CrossLane::Push => {
                let alu = alu(&[Value::vector(self.vgpr(fields.data[0], 1)), address]);
                if kind == CrossLane::Pull {
                    self.vector_step::<Pull>(alu)
                } else {
                    self.vector_step::<Push>(alu)
                }
            }
            _ => {
                let handler = choose(
                    kind == CrossLane::Append,
                    Handler::portable::<Count<true>>(),
                    Handler::portable::<Count<false>>(),
                );
                self.push_request(
                    handler,
                    Request { result: result.0, mask, writes: true, ..request },
                    Footprint::changing(self.named),
                );
                self.wrote_vectors(result, 1);
            }
        }
    }

    pub(super) fn scalar_load(&mut self, instruction: &Instruction) {
        let Action::Transfer(transfer @ Transfer::Load(element)) = instruction.opcode.action else {
            return;
        };
        let fields = instruction.smem_fields();
        let result = Self::scalar_result(Operand::Scalar(fields.data));
        let mut request =
            Request { offset: fields.offset, element, result: result.0.into(), ..self.request() };
        request.data[0] = Vgpr(Self::sgpr(fields.base).0.into());
        request.address.scalar = self.value(fields.scalar_offset, Type::I32).source;
        let handler = match instruction.opcode.has(Traits::DESCRIPTOR) {
            true => Handler::portable::<ScalarBufferLoad>(),
            false => scalar_load_handler(self.simd, transfer.registers()),
        };
        self.push_request(handler, request, Footprint::NONE);
        self.wrote_scalars(result, transfer.registers());
    }
}
