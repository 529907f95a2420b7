//! Random kernels: their variables, statements and helper functions.

use std::iter::repeat_with;

use aqueduct_yardstick::Job;

use crate::expression::{ARRAY_LEN, Role, Scope, Variable};
use crate::types::{Class, Type, pick};

/// Workgroups with whole and partial waves, and with rows shorter and longer than a wave.
const WORKGROUPS: [[u32; 2]; 8] =
    [[96, 1], [128, 1], [64, 2], [32, 3], [16, 8], [8, 8], [50, 1], [7, 9]];
/// The words in each input. The first has that many for each work-item.
const INPUT_WORDS: u32 = 16;

/// What a file of programs starts with.
pub const PRELUDE: &str = include_str!("prelude.h");

/// A kernel's source, and a launch of it.
pub struct Program {
    pub seed: u64,
    pub source: String,
    pub job: Job,
}

impl Program {
    /// Says which row of the output a word is in, as `SEE` and `PUT` count them, and where.
    pub fn locate(&self, word: usize) -> String {
        let row_words = 2 * self.job.grid.iter().product::<u32>() as usize;
        format!("word {} of row {}", word % row_words, word / row_words)
    }
}

/// The program that `seed` stands for.
pub fn generate(seed: u64) -> Program {
    let (scope, kernel) = (Scope::new(seed), format!("kernel_{seed}"));
    let mut writer = Writer { scope, source: String::new(), helper: None, rows: None, names: 0 };
    let palette: Vec<_> = repeat_with(|| Type::random(&mut writer.scope.rng)).take(3).collect();
    if writer.scope.one_in(2) {
        writer.helper(format!("helper_{seed}"), &palette);
    }
    let workgroup = pick(&mut writer.scope.rng, &WORKGROUPS);
    writer.kernel(&kernel, workgroup, &palette);
    let (grid, items) = (workgroup.map(|side| 2 * side), 4 * workgroup[0] * workgroup[1]);

    let rng = &mut writer.scope.rng;
    let inputs = [items, 1].map(|count| {
        let pair = || {
            let ty = pick(rng, &palette);
            let elements = (0..64).step_by(ty.bits as usize);
            let bits = elements.fold(0, |bits, shift| bits | ty.interesting_bits(rng) << shift);
            [bits as u32, (bits >> 32) as u32]
        };
        repeat_with(pair).flatten().take((count * INPUT_WORDS) as usize).collect()
    });
    let output_words = (2 * items * writer.rows.unwrap_or_default()) as usize;
    let job =
        Job { kernel, grid, workgroup, inputs, output_words, n: rng.u32(..), tolerance: None };
    Program { seed, source: writer.source, job }
}

struct Writer {
    scope: Scope,
    source: String,
    /// The function that statements may call, with its parameters. It returns the first one's type.
    helper: Option<(String, Vec<Variable>)>,
    /// The rows of the output so far. A helper has no output.
    rows: Option<u32>,
    names: u32,
}

impl Writer {
    fn line(&mut self, text: impl AsRef<str>) {
        self.source.extend([text.as_ref(), "\n"]);
    }

    /// Brings a new variable into scope.
    fn declare(&mut self, ty: Type, role: Role) -> Variable {
        self.names += 1;
        let variable = Variable { name: format!("v{}", self.names), ty, role };
        self.scope.variables.push(variable.clone());
        variable
    }

    fn helper(&mut self, name: String, palette: &[Type]) {
        let shape = [
            (palette[0], Role::Mutable),
            (palette[1], Role::Mutable),
            (palette[2], Role::Array),
            (Type::U32, Role::Uniform),
        ];
        let parameters = shape.map(|(ty, role)| self.declare(ty, role));
        let list = parameters.each_ref().map(|Variable { name, ty, role }| {
            format!("{ty} {}{name}", if *role == Role::Array { "*" } else { "" })
        });
        let linkage = pick(&mut self.scope.rng, &["NOINLINE", "NOINLINE", "static"]);
        self.line(format!("{linkage} {} {name}({}) {{", palette[0], list.join(", ")));
        self.block(2, 1, false);
        let result = self.scope.value(palette[0], 2);
        self.line(format!("return {result};\n}}"));
        self.scope.variables.clear();
        self.helper = Some((name, parameters.into()));
    }

    fn kernel(&mut self, name: &str, [width, height]: [u32; 2], palette: &[Type]) {
        (self.rows, self.scope.can_peek) = (Some(0), true);
        self.line(format!("#define WIDTH {width}\n#define HEIGHT {height}\nKERNEL({name}) {{"));
        self.line(format!("GLOBAL const u32 *own = a + ID * {INPUT_WORDS};"));
        let starts = [
            (Role::Uniform, "n + group"),
            (Role::Linear, "x"),
            (Role::Linear, "y"),
            (Role::Mutable, "ID"),
        ];
        for (role, start) in starts {
            let Variable { name, .. } = self.declare(Type::U32, role);
            self.line(format!("u32 {name} = {start};"));
        }
        for ty in palette {
            for (role, input) in
                [(Role::Uniform, "b"), (Role::Mutable, "own"), (Role::Mutable, "own")]
            {
                let value = self.load(*ty, input);
                let Variable { name, .. } = self.declare(*ty, role);
                self.line(format!("{ty} {name} = {value};"));
            }
        }
        let array = (self.helper.is_some() || self.scope.one_in(2)).then(|| self.array(palette[2]));
        self.block(6, 2, false);
        let mut results = self.scope.variables.clone();
        results.retain(|variable| variable.role == Role::Mutable);
        results.iter().for_each(|variable| self.see(variable.ty, &variable.name));
        if let Some(Variable { name, ty, .. }) = array {
            self.line(format!("for (u32 i = 0; i < {ARRAY_LEN}; i++)"));
            self.see(ty, &format!("{name}[i]"));
        }
        self.line("}\n#undef WIDTH\n#undef HEIGHT");
    }

    fn load(&mut self, ty: Type, input: &str) -> String {
        let (element, count) = (ty.element(), INPUT_WORDS * 32 / ty.bits);
        let mut index = self.scope.rng.u32(..=count - ty.lanes)..;
        self.scope.gather(ty, |_| {
            let index = index.next().unwrap_or_default();
            element.with_bits(format_args!("((GLOBAL const u{} *){input})[{index}]", ty.bits))
        })
    }

    fn array(&mut self, ty: Type) -> Variable {
        let (first, step) = (self.load(ty, "own"), self.scope.value(ty, 0));
        let array = self.declare(ty, Role::Array);
        let name = &array.name;
        let declaration = match self.scope.one_in(3) {
            true => format!("LDS_ARRAY({ty}, {name}, {ARRAY_LEN});"),
            false => format!("{ty} {name}[{ARRAY_LEN}];"),
        };
        self.line(format!("{declaration}\n{name}[0] = {first};"));
        self.line(format!(
            "for (u32 i = 1; i < {ARRAY_LEN}; i++) {name}[i] = {name}[i - 1] + {step};"
        ));
        array
    }

    fn see(&mut self, ty: Type, place: &str) {
        let Some(row) = self.rows else { return };
        let digest = ty.digest(place);
        match ty.lanes == 1 && self.scope.one_in(3) {
            true => self.line(format!("PUT({row}, u{}, {digest});", ty.bits)),
            false => self.line(format!("SEE({row}, {digest});")),
        }
        self.rows = Some(row + 1);
    }

    /// Up to `most` statements, in which others nest up to `depth` deep.
    fn block(&mut self, most: u32, depth: u32, in_loop: bool) {
        for _ in 0..self.scope.rng.u32(most.div_ceil(2)..=most) {
            match self.scope.rng.u32(..14) {
                0 | 1 if depth > 0 => self.branch(depth - 1, in_loop),
                2 | 3 if depth > 0 => self.repeat(depth - 1),
                4 if depth > 0 => self.switch(depth - 1, in_loop),
                5 | 6 if in_loop => self.leave(&["break", "continue"]),
                7 if self.rows.is_some() && depth == 0 => self.leave(&["return"]),
                8 | 9 if self.helper.is_some() => self.call(),
                10 | 11 if self.rows.is_some() => self.linear(),
                _ => self.assign(),
            }
        }
    }

    fn assign(&mut self) {
        let target = self.scope.find(|each| each.role >= Role::Mutable).expect("one is mutable");
        let depth = self.scope.rng.u32(1..=2);
        let (place, value) = (self.scope.place(&target), self.scope.value(target.ty, depth));
        self.line(format!("{place} = {value};"));
        if !self.scope.one_in(3) {
            self.see(target.ty, &place);
        }
    }

    /// Arithmetic like that of addresses, for which an executor has shortcuts.
    fn linear(&mut self) {
        let class = pick(&mut self.scope.rng, &[Class::Signed, Class::Unsigned]);
        let ty = Type { class, bits: pick(&mut self.scope.rng, &[32, 64]), lanes: 1 };
        let value = self.scope.limited_to(Role::Linear, |scope| scope.value(ty, 3));
        self.line(format!("{{ {ty} linear = {value};"));
        self.see(ty, "linear");
        self.line("}");
    }

    fn call(&mut self) {
        let Some((name, parameters)) = self.helper.clone() else { return };
        let mut argument = |parameter: &Variable| match parameter.role {
            Role::Array => self.scope.find(|each| each.role == Role::Array).expect("declared").name,
            _ => self.scope.value(parameter.ty, 0),
        };
        let arguments: Vec<_> = parameters.iter().map(&mut argument).collect();
        let fits = |each: &Variable| each.role == Role::Mutable && each.ty == parameters[0].ty;
        let target = self.scope.find(fits).expect("the kernel has a variable of each type");
        self.line(format!("{} = {name}({});", target.name, arguments.join(", ")));
    }

    fn leave(&mut self, ways: &[&str]) {
        let (condition, way) = (self.scope.condition(1), pick(&mut self.scope.rng, ways));
        // The first work-item never returns early, so that there is always some output.
        let guard = if way == "return" { "ID != 0 && " } else { "" };
        self.line(format!("if ({guard}{condition}) {way};"));
    }

    fn branch(&mut self, depth: u32, in_loop: bool) {
        let condition = self.scope.condition(1);
        self.line(format!("if {condition} {{"));
        self.block(2, depth, in_loop);
        if self.scope.one_in(2) {
            self.line("} else {");
            self.block(2, depth, in_loop);
        }
        self.line("}");
    }

    fn repeat(&mut self, depth: u32) {
        let end = self.scope.value(Type::U32, 0);
        let Variable { name, .. } = self.declare(Type::U32, Role::Uniform);
        // Unrolled loops take long to compile, and hold no new instruction.
        self.line("#pragma nounroll");
        self.line(format!("for (u32 {name} = 0, end = {end} % 7; {name} <= end; {name}++) {{"));
        self.block(3, depth, true);
        self.line("}");
        self.scope.variables.pop();
    }

    fn switch(&mut self, depth: u32, in_loop: bool) {
        let selector = self.scope.value(Type::U32, 1);
        self.line(format!("switch ({selector} % 6) {{"));
        for label in ["case 0:", "case 1: case 4:", "default:"] {
            self.line(label);
            self.block(1, depth, in_loop);
            let ending = pick(&mut self.scope.rng, &["break;", "break;", ";"]);
            self.line(ending);
        }
        self.line("}");
    }
}
