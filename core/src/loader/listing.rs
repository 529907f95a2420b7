//! A code object described for people. Every name from the file is escaped.

use core::fmt;

use super::{ArgInfo, CodeObject, KernelInfo};
use crate::Text;

/// Lists the segments, kernels, variables and imports, indented under a heading of the caller's.
impl fmt::Display for CodeObject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for segment in self.image().segments() {
            let write = if segment.writable { 'w' } else { '-' };
            let execute = if segment.executable { 'x' } else { '-' };
            let (address, size) = (segment.address, segment.size);
            writeln!(f, "  segment r{write}{execute} {size} bytes at {address:#x}")?;
        }
        self.kernels().iter().try_for_each(|kernel| list_kernel(kernel, f))?;
        for (name, symbol) in self.dropped_kernels() {
            let (name, symbol) = (Text::escape(name), Text::escape(symbol));
            writeln!(f, "  unusable kernel {name}: --gc-sections or stripping removed {symbol}")?;
        }
        for variable in self.variables() {
            let kind = if variable.writable { "variable" } else { "constant" };
            let (name, size) = (Text::escape(variable.name), variable.size);
            writeln!(f, "  {kind} {name}: {size} bytes at {:#x}", variable.address)?;
        }
        self.imports().flatten().try_for_each(|name| writeln!(f, "  needs {}", Text::escape(name)))
    }
}

fn list_kernel(kernel: &KernelInfo<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let role = kernel.role.name();
    write!(f, "  {role} {}\n    wave{}, ", Text::escape(kernel.name), kernel.wave_size())?;
    match kernel.required_workgroup_size {
        Some([x, y, z]) => write!(f, "workgroup {x}x{y}x{z}")?,
        None => write!(f, "workgroup up to {}", kernel.max_flat_workgroup_size)?,
    }
    let (lds, scratch) = (kernel.group_segment_size(), kernel.private_segment_size());
    let stack = if kernel.dynamic_stack { " and a dynamic stack" } else { "" };
    writeln!(f, "; bytes: arguments {}, LDS {lds}, scratch {scratch}{stack}", kernel.kernarg_size)?;
    kernel.explicit_args().iter().try_for_each(|arg| list_arg(arg, f))
}

fn list_arg(arg: &ArgInfo<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    write!(f, "    +{} {} ({})", arg.offset, arg.kind.name(), arg.size)?;
    let access = arg.access.map(|access| access.name());
    for word in [access, arg.is_const.then_some("const"), arg.type_name, arg.name].iter().flatten()
    {
        write!(f, " {}", Text::escape(word))?;
    }
    f.write_str("\n")
}
