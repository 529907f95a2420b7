//! Real compilers' kernels give the outputs that numpy computed. See `cases/README.md`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use aqueduct_linux::{Arg, Buffer, Device, Grid};
use aqueduct_yardstick::{soft_gpu, tools};
use half::f16;
use npyz::NpyHeader;
use serde::Deserialize;
use serde_json::Number;

#[derive(Deserialize)]
struct Case {
    kernel: String,
    grid: [u32; 3],
    workgroup: [u32; 3],
    dynamic_lds_bytes: u32,
    args: Vec<Argument>,
    rtol: f64,
    atol: f64,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Argument {
    Value { r#type: String, value: Number },
    Buffer { r#in: Option<String>, out: Option<String> },
}

/// An argument, ready to pass.
enum Held {
    Value(Vec<u8>),
    Buffer(Buffer<u8>),
}

/// An array's type, such as `'<f4'`, and its bytes.
fn read_npy(path: &Path) -> Result<(String, Vec<u8>)> {
    let file = fs::read(path)?;
    let mut data = file.as_slice();
    Ok((NpyHeader::from_reader(&mut data)?.dtype().descr(), data.into()))
}

fn hold(device: &Device, folder: &Path, argument: &Argument) -> Result<Held> {
    Ok(match argument {
        Argument::Value { r#type, value } => Held::Value(match r#type.as_str() {
            "f32" => value.to_string().parse::<f32>()?.to_le_bytes().into(),
            "f64" => value.to_string().parse::<f64>()?.to_le_bytes().into(),
            integer => {
                let size = integer[1..].parse::<usize>()? / 8;
                value.as_i128().context("not an integer")?.to_le_bytes()[..size].into()
            }
        }),
        Argument::Buffer { r#in: Some(name), .. } => {
            Held::Buffer(device.buffer_from(&read_npy(&folder.join(name))?.1)?)
        }
        Argument::Buffer { out: Some(name), .. } => {
            Held::Buffer(device.zeros(read_npy(&folder.join(name))?.1.len())?)
        }
        Argument::Buffer { .. } => bail!("a buffer names no file"),
    })
}

fn compare(case: &Case, got: &[u8], expected: &Path) -> Result<()> {
    let (ty, want) = read_npy(expected)?;
    let floats = |bytes: &[u8]| -> Option<Vec<f64>> {
        Some(match ty.as_str() {
            "'<f2'" => bytes.as_chunks().0.iter().map(|x| f16::from_le_bytes(*x).into()).collect(),
            "'<f4'" => bytes.as_chunks().0.iter().map(|x| f32::from_le_bytes(*x).into()).collect(),
            "'<f8'" => bytes.as_chunks().0.iter().map(|x| f64::from_le_bytes(*x)).collect(),
            _ => return None,
        })
    };
    let Some((got, want)) = floats(got).zip(floats(&want)) else {
        let wrong = got.iter().zip(&want).position(|(got, want)| got != want);
        return wrong.map_or(Ok(()), |byte| bail!("byte {byte} differs"));
    };
    for (index, (got, want)) in got.into_iter().zip(want).enumerate() {
        let near = want.is_finite() && (got - want).abs() <= case.atol + case.rtol * want.abs();
        ensure!(
            near || got == want || got.is_nan() && want.is_nan(),
            "[{index}] is {got}, not {want}"
        );
    }
    Ok(())
}

fn run(folder: &Path) -> Result<()> {
    let case: Case = serde_json::from_slice(&fs::read(folder.join("case.json"))?)?;
    let device = soft_gpu()?;
    let kernel = device.load(&fs::read(folder.join("kernel.hsaco"))?)?.kernel(&case.kernel)?;
    let held = case.args.iter().map(|argument| hold(&device, folder, argument));
    let held = held.collect::<Result<Vec<_>>>()?;
    let args = held.iter().map(|each| match each {
        Held::Value(bytes) => Arg::Bytes(bytes),
        Held::Buffer(buffer) => Arg::Buffer(buffer.as_view()),
    });
    let grid = Grid::new(case.grid, case.workgroup).with_lds(case.dynamic_lds_bytes);
    let queue = device.queue()?;
    // SAFETY: the software GPU checks every access, and no other thread has the buffers.
    let ticket = unsafe { queue.launch(&kernel, grid, args.collect::<Vec<_>>().as_slice()) }?;
    queue.wait(ticket, None)?;
    for pair in case.args.iter().zip(&held) {
        if let (Argument::Buffer { out: Some(name), .. }, Held::Buffer(buffer)) = pair {
            compare(&case, &buffer.to_vec()?, &folder.join(name)).context(name.clone())?;
        }
    }
    Ok(())
}

#[test]
fn every_case_gives_its_expected_outputs() -> Result<()> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(tools::path("cases"))? {
        folders.extend(Some(entry?.path()).filter(|path| path.is_dir()));
    }
    assert!(!folders.is_empty());
    let describe =
        |folder: &Path| run(folder).err().map(|e| format!("{}: {e:#}", folder.display()));
    let failures: Vec<_> = folders.iter().filter_map(|folder| describe(folder)).collect();
    assert!(failures.is_empty(), "{failures:#?}");
    Ok(())
}
