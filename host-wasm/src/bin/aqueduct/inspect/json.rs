//! `inspect --json`. It is written one code object at a time, so its size costs no memory.

use std::io::{self, Write};

use aqueduct_linux::loader::{ArgInfo, KernelInfo, Segment, VariableInfo};
use serde::Serialize;
use serde_json::ser::Formatter;

use super::Listed;

pub fn write(listed: &Listed, out: &mut impl Write) -> io::Result<()> {
    let Listed { number, found, object, saved } = *listed;
    out.write_all(if number == 0 { b"{\"code_objects\":[\n" } else { b",\n" })?;
    let record = CodeObject {
        target: object.target().to_string(),
        version: object.version(),
        label: found.label,
        offset: found.offset,
        size: found.bytes.len(),
        saved_as: saved.map(|path| path.display().to_string()),
        segments: object.image().segments().iter().map(SegmentRecord::from).collect(),
        kernels: object.kernels().iter().map(Kernel::from).collect(),
        unusable_kernels: object.dropped_kernels().iter().map(|&(name, _)| name).collect(),
        variables: object.variables().iter().map(Variable::from).collect(),
        imports: object.imports().collect::<Result<_, _>>().map_err(io::Error::other)?,
    };
    Ok(record.serialize(&mut serde_json::Serializer::with_formatter(out, PlainAscii))?)
}

pub fn end(out: &mut impl Write) -> io::Result<()> {
    out.write_all(b"\n]}\n")
}

/// JSON lets some characters through that a terminal obeys, so this escapes all but plain ASCII.
struct PlainAscii;

impl Formatter for PlainAscii {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.is_ascii() && !text.contains('\x7f') {
            return out.write_all(text.as_bytes());
        }
        text.encode_utf16().try_for_each(|unit| write!(out, "\\u{unit:04x}"))
    }
}

#[derive(Serialize)]
struct CodeObject<'a> {
    target: String,
    version: u8,
    label: &'a str,
    offset: Option<usize>,
    size: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    saved_as: Option<String>,
    segments: Vec<SegmentRecord>,
    kernels: Vec<Kernel<'a>>,
    unusable_kernels: Vec<&'a str>,
    variables: Vec<Variable<'a>>,
    imports: Vec<&'a str>,
}

#[derive(Serialize)]
struct SegmentRecord {
    address: u64,
    size: u64,
    writable: bool,
    executable: bool,
}

impl From<&Segment<'_>> for SegmentRecord {
    fn from(&Segment { address, size, writable, executable, .. }: &Segment) -> Self {
        Self { address, size, writable, executable }
    }
}

#[derive(Serialize)]
struct Kernel<'a> {
    name: &'a str,
    role: &'static str,
    kernarg_size: u32,
    group_segment_size: u32,
    private_segment_size: u32,
    wavefront_size: u32,
    dynamic_stack: bool,
    max_workgroup_size: u32,
    required_workgroup_size: Option<[u32; 3]>,
    args: Vec<Arg<'a>>,
    hidden_args: Vec<Arg<'a>>,
}

impl<'a> From<&KernelInfo<'a>> for Kernel<'a> {
    fn from(kernel: &KernelInfo<'a>) -> Self {
        Self {
            name: kernel.name,
            role: kernel.role.name(),
            kernarg_size: kernel.kernarg_size,
            group_segment_size: kernel.group_segment_size(),
            private_segment_size: kernel.private_segment_size(),
            wavefront_size: kernel.wave_size(),
            dynamic_stack: kernel.dynamic_stack,
            max_workgroup_size: kernel.max_flat_workgroup_size,
            required_workgroup_size: kernel.required_workgroup_size,
            args: kernel.explicit_args().iter().map(Arg::from).collect(),
            hidden_args: kernel.hidden_args().iter().map(Arg::from).collect(),
        }
    }
}

#[derive(Serialize)]
struct Arg<'a> {
    kind: &'static str,
    offset: u32,
    size: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    type_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    access: Option<&'static str>,
    #[serde(rename = "const", skip_serializing_if = "std::ops::Not::not")]
    is_const: bool,
}

impl<'a> From<&ArgInfo<'a>> for Arg<'a> {
    fn from(
        &ArgInfo { kind, offset, size, name, type_name, access, is_const, .. }: &ArgInfo<'a>,
    ) -> Self {
        let (kind, access) = (kind.name(), access.map(|access| access.name()));
        Self { kind, offset, size, name, type_name, access, is_const }
    }
}

#[derive(Serialize)]
struct Variable<'a> {
    name: &'a str,
    address: u64,
    size: u64,
    writable: bool,
}

impl<'a> From<&VariableInfo<'a>> for Variable<'a> {
    fn from(&VariableInfo { name, address, size, writable, .. }: &VariableInfo<'a>) -> Self {
        Self { name, address, size, writable }
    }
}
