//! The MessagePack of an `NT_AMDGPU_METADATA` note ("Code Object V3 and Above Metadata" in LLVM's
//! AMDGPU usage guide).
//!
//! Values are pulled one at a time, so a note costs no tree, no recursion and no copy of its text.

use alloc::vec::Vec;

use messagepack_serde::messagepack_core::{
    Decode, Format,
    decode::{Any, NbyteReader},
    io::{IoRead, Reference, SliceReader},
};

use super::{ArgAccess, ArgInfo, ArgKind, KernelInfo, KernelRole, refusal};
use crate::{Error, Result, heap::TryVec};

/// Hands each kernel of `note` to `found`. Its descriptor holds only the sizes that the metadata
/// states.
pub(super) fn read_kernels<'a>(
    note: &'a [u8],
    found: &mut dyn FnMut(KernelInfo<'a>) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader { input: SliceReader::new(note), key: b"" };
    let mut lists = (Vec::new(), Vec::new());
    for _ in 0..reader.map()? {
        match reader.key()? {
            b"amdhsa.kernels" => {
                for _ in 0..reader.array()? {
                    found(read_kernel(&mut reader, &mut lists)?)?;
                }
            }
            _ => reader.skip()?,
        }
    }
    Ok(())
}

/// `explicit` and `hidden` are scratch space, so that a kernel's arguments take one allocation.
fn read_kernel<'a>(
    reader: &mut Reader<'a>,
    (explicit, hidden): &mut (Vec<ArgInfo<'a>>, Vec<ArgInfo<'a>>),
) -> Result<KernelInfo<'a>> {
    let mut kernel = KernelInfo::unstated();
    explicit.clear();
    hidden.clear();
    for _ in 0..reader.map()? {
        match reader.key()? {
            b".name" => kernel.name = reader.text()?,
            b".symbol" => kernel.symbol = reader.text()?,
            b".kernarg_segment_size" => kernel.kernarg_size = reader.number()?,
            b".kernarg_segment_align" => kernel.kernarg_align = reader.number()?,
            b".max_flat_workgroup_size" => kernel.max_flat_workgroup_size = reader.number()?,
            b".uniform_work_group_size" => kernel.uniform_workgroup_size = reader.flag()?,
            b".uses_dynamic_stack" => kernel.dynamic_stack = reader.flag()?,
            b".group_segment_fixed_size" => {
                kernel.descriptor.group_segment_fixed_size = reader.number()?;
            }
            b".private_segment_fixed_size" => {
                kernel.descriptor.private_segment_fixed_size = reader.number()?;
            }
            b".reqd_workgroup_size" => {
                if reader.array()? != 3 {
                    return Err(reader.bad_value());
                }
                let size = [reader.number()?, reader.number()?, reader.number()?];
                kernel.required_workgroup_size = (size != [0; 3]).then_some(size);
            }
            b".kind" => {
                kernel.role = match reader.bytes()? {
                    b"init" => KernelRole::Constructor,
                    b"fini" => KernelRole::Destructor,
                    _ => KernelRole::Normal,
                }
            }
            b".args" => {
                for _ in 0..reader.array()? {
                    let arg = read_arg(reader)?;
                    if arg.kind.is_hidden() {
                        hidden.try_push(arg)
                    } else {
                        explicit.try_push(arg)
                    }?;
                }
            }
            _ => reader.skip()?,
        }
    }
    if kernel.symbol.is_empty() {
        return Err(refusal!(Malformed, "the metadata has a kernel with no .symbol"));
    }
    kernel.explicit_args = explicit.len();
    kernel.args.try_reserve_exact(explicit.len() + hidden.len())?;
    kernel.args.try_extend_from_slice(explicit)?;
    kernel.args.try_extend_from_slice(hidden)?;
    Ok(kernel)
}

fn read_arg<'a>(reader: &mut Reader<'a>) -> Result<ArgInfo<'a>> {
    let mut arg = ArgInfo::default();
    let (mut offset, mut size, mut kind, mut actual_access) = (None, None, None, None);
    for _ in 0..reader.map()? {
        match reader.key()? {
            b".offset" => offset = Some(reader.number()?),
            b".size" => size = Some(reader.number()?),
            b".value_kind" => kind = Some(ArgKind::from_name(reader.text()?)),
            b".name" => arg.name = Some(reader.text()?),
            b".type_name" => arg.type_name = Some(reader.text()?),
            b".pointee_align" => arg.pointee_align = Some(reader.number()?),
            b".access" => arg.access = ArgAccess::from_name(reader.bytes()?),
            b".actual_access" => actual_access = ArgAccess::from_name(reader.bytes()?),
            b".is_const" => arg.is_const = reader.flag()?,
            _ => reader.skip()?,
        }
    }
    let (Some(offset), Some(size), Some(kind)) = (offset, size, kind) else {
        return Err(refusal!(
            Malformed,
            "the metadata has an argument with no .offset, .size or .value_kind"
        ));
    };
    let kind = match (kind, size) {
        // LLVM also calls a 32-bit pointer to private or constant memory a global buffer.
        (ArgKind::GlobalBuffer, 8) | (ArgKind::DynamicSharedPointer, 4) => kind,
        (ArgKind::GlobalBuffer | ArgKind::DynamicSharedPointer, _) => ArgKind::ByValue,
        _ => kind,
    };
    Ok(ArgInfo { offset, size, kind, access: actual_access.or(arg.access), ..arg })
}

struct Reader<'a> {
    input: SliceReader<'a>,
    /// The latest key, for messages.
    key: &'a [u8],
}

/// The start of a value, with the whole of anything but a collection.
enum Item<'a> {
    Map(usize),
    Array(usize),
    Text(&'a [u8]),
    Number(u64),
    Other,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn item(&mut self) -> Option<Item<'a>> {
        match Format::decode(&mut self.input).ok()? {
            Format::FixStr(len) => self.text_item(len.into()),
            Format::PositiveFixInt(value) => Some(Item::Number(value.into())),
            format => self.rare_item(format),
        }
    }

    fn rare_item(&mut self, format: Format) -> Option<Item<'a>> {
        let input = &mut self.input;
        let len = match format {
            Format::FixMap(len) | Format::FixArray(len) => len.into(),
            Format::Str8 => NbyteReader::<1>::read(input).ok()?,
            Format::Str16 | Format::Map16 | Format::Array16 => {
                NbyteReader::<2>::read(input).ok()?
            }
            Format::Str32 | Format::Map32 | Format::Array32 => {
                NbyteReader::<4>::read(input).ok()?
            }
            _ => return Some(number(Any::decode_with_format(format, input).ok()?)),
        };
        match format {
            Format::FixMap(_) | Format::Map16 | Format::Map32 => Some(Item::Map(len)),
            Format::FixArray(_) | Format::Array16 | Format::Array32 => Some(Item::Array(len)),
            _ => self.text_item(len),
        }
    }

    #[inline(always)]
    fn text_item(&mut self, len: usize) -> Option<Item<'a>> {
        match self.input.read_slice(len).ok()? {
            Reference::Borrowed(text) => Some(Item::Text(text)),
            Reference::Copied(_) => None,
        }
    }

    #[cold]
    fn bad_value(&self) -> Error {
        match str::from_utf8(self.key) {
            Ok(key) if !key.is_empty() => {
                refusal!(Malformed, "the metadata is truncated or damaged at or after `{key:.40}`")
            }
            _ => refusal!(Malformed, "the metadata is truncated or damaged"),
        }
    }

    #[inline]
    fn map(&mut self) -> Result<usize> {
        if let Some(Item::Map(len)) = self.item() { Ok(len) } else { Err(self.bad_value()) }
    }

    #[inline]
    fn array(&mut self) -> Result<usize> {
        if let Some(Item::Array(len)) = self.item() { Ok(len) } else { Err(self.bad_value()) }
    }

    #[inline]
    fn bytes(&mut self) -> Result<&'a [u8]> {
        if let Some(Item::Text(text)) = self.item() { Ok(text) } else { Err(self.bad_value()) }
    }

    #[inline]
    fn key(&mut self) -> Result<&'a [u8]> {
        self.key = self.bytes()?;
        Ok(self.key)
    }

    #[inline]
    fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| self.bad_value())
    }

    #[inline]
    fn number(&mut self) -> Result<u32> {
        let Some(Item::Number(value)) = self.item() else { return Err(self.bad_value()) };
        value.try_into().map_err(|_| self.bad_value())
    }

    /// LLVM writes some flags as booleans and others as integers.
    #[inline]
    fn flag(&mut self) -> Result<bool> {
        Ok(self.number()? != 0)
    }

    /// Passes one value of any depth. Each turn reads a byte, so a false count soon runs dry.
    #[inline]
    fn skip(&mut self) -> Result<()> {
        let mut left = 1_u64;
        while left > 0 {
            let inside = match self.item().ok_or_else(|| self.bad_value())? {
                Item::Map(len) => 2 * len as u64,
                Item::Array(len) => len as u64,
                _ => 0,
            };
            left = (left - 1).saturating_add(inside);
        }
        Ok(())
    }
}

fn number<'a>(scalar: Any<'_>) -> Item<'a> {
    let signed = |value: i64| value.try_into().map_or(Item::Other, Item::Number);
    match scalar {
        Any::Bool(value) => Item::Number(value.into()),
        Any::U8(value) => Item::Number(value.into()),
        Any::U16(value) => Item::Number(value.into()),
        Any::U32(value) => Item::Number(value.into()),
        Any::U64(value) => Item::Number(value),
        Any::I8(value) => signed(value.into()),
        Any::I16(value) => signed(value.into()),
        Any::I32(value) => signed(value.into()),
        Any::I64(value) => signed(value),
        _ => Item::Other,
    }
}
