//! Makes the calls that a string of bytes spells, whatever the host answers.

use aqueduct_guest::{Result, raw::*};

/// The kernels that end. Some of them fault with the wrong arguments.
const KERNELS: [&str; 6] = ["add", "bump", "add_bias", "echo", "litter", "nothing"];
const NUMBERS: [u64; 12] = [0, 1, 1, 2, 4, 4, 64, 256, 4096, 1 << 31, u32::MAX as u64, u64::MAX];

struct Dice<'a>(std::slice::Iter<'a, u8>);

impl Dice<'_> {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next().map_or(0, |&byte| byte as usize % limit.max(1))
    }

    fn pick<'a, T>(&mut self, all: &'a [T]) -> Option<&'a T> {
        all.get(self.below(all.len()))
    }

    fn several<T>(
        &mut self,
        most: usize,
        mut make: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    fn number(&mut self) -> u64 {
        NUMBERS[self.below(NUMBERS.len())]
    }

    fn discard<T>(&mut self, all: &mut Vec<T>) {
        if !all.is_empty() {
            all.swap_remove(self.below(all.len()));
        }
    }
}

#[derive(Default)]
struct Held {
    buffers: Vec<Buffer>,
    programs: Vec<Program>,
    kernels: Vec<Kernel>,
    queues: Vec<Queue>,
    sequences: Vec<Sequence>,
    signals: Vec<Signal>,
}

/// Prints how many calls succeeded and how many failed.
pub fn run(bytes: &[u8]) -> Result<()> {
    let (gpu, mut dice, mut held) = (open(0)?, Dice(bytes.iter()), Held::default());
    held.programs.push(gpu.load("puppet")?);
    held.kernels.push(held.programs[0].kernel("bump")?);
    held.buffers.push(gpu.zeros(4096)?);
    held.queues.push(gpu.create_queue()?);
    let mut tally = [0; 2];
    while dice.0.len() > 0 {
        if let Some(result) = held.call(&gpu, &mut dice) {
            tally[usize::from(result.is_err())] += 1;
        }
    }
    println!("{} {}", tally[0], tally[1]);
    Ok(())
}

impl Held {
    /// Makes one call, unless it needs a kind of handle that is not held.
    fn call(&mut self, gpu: &Device, dice: &mut Dice) -> Option<Result<()>> {
        let timeout = Some(dice.number() % 100_000);
        Some(match dice.below(36) {
            0 => gpu.zeros(dice.number()).map(|new| self.buffers.push(new)),
            1 => gpu.upload(&vec![1; dice.below(256) * 16]).map(|new| self.buffers.push(new)),
            2 => input("fixed").map(|new| self.buffers.push(new)),
            3 => dice
                .pick(&self.buffers)?
                .view(dice.number(), dice.number())
                .map(|new| self.buffers.push(new)),
            4 => dice.pick(&self.programs)?.variable("bias").map(|new| self.buffers.push(new)),
            5 => gpu.load("puppet").map(|new| self.programs.push(new)),
            6 => gpu.load_bytes(dice.0.as_slice()).map(|new| self.programs.push(new)),
            7 => dice
                .pick(&self.programs)?
                .kernel(dice.pick(&KERNELS)?)
                .map(|new| self.kernels.push(new)),
            8 => gpu.create_queue().map(|new| self.queues.push(new)),
            9 => gpu.create_signal(dice.number() as i64).map(|new| self.signals.push(new)),
            10 => {
                let sequence = gpu.create_sequence(&dice.several(3, |dice| self.launch(dice))?);
                sequence.map(|new| self.sequences.push(new))
            }
            11 => dice.pick(&self.buffers)?.read(dice.number(), dice.number()).map(drop),
            12 => dice.pick(&self.buffers)?.write(dice.number(), &vec![2; dice.below(256)]),
            13 => output("result", dice.pick(&self.buffers)?),
            14 => {
                dice.pick(&self.queues)?.launch_batch(&dice.several(3, |dice| self.launch(dice))?)
            }
            15 => dice.pick(&self.queues)?.replay(dice.pick(&self.sequences)?),
            16 => {
                let value = self.argument(dice)?;
                dice.pick(&self.sequences)?.patch(
                    dice.below(3) as u32,
                    dice.below(3) as u32,
                    &value,
                )
            }
            17 => {
                dice.pick(&self.queues)?.copy(dice.pick(&self.buffers)?, dice.pick(&self.buffers)?)
            }
            18 => dice.pick(&self.queues)?.fill(dice.pick(&self.buffers)?, 3),
            19 => dice.pick(&self.queues)?.notify(dice.pick(&self.signals)?),
            20 => dice.pick(&self.queues)?.synchronize(),
            21 => {
                let (queue, signals) =
                    (dice.pick(&self.queues)?, dice.several(7, |dice| dice.pick(&self.signals))?);
                let queued =
                    [Queue::barrier_all, Queue::barrier_any][dice.below(2)](queue, &signals);
                // Most barriers must open, or most runs would end at the deadline.
                if dice.below(8) != 0 {
                    signals.iter().for_each(|signal| signal.store(0));
                }
                queued
            }
            22 => wait_any(&dice.several(4, |dice| self.condition(dice))?, timeout).map(drop),
            23 => wait_all(&dice.several(4, |dice| self.condition(dice))?, timeout).map(drop),
            24 => {
                let amount = dice.pick(&self.signals)?.add(dice.number() as i64);
                gpu.ticks_to_ns(&[amount as u64, dice.number()]).map(drop)
            }
            25 => {
                let Launch { kernel, grid, args } = self.launch(dice)?;
                dice.pick(&self.queues)?.launch_timed(kernel, grid, &args).map(drop)
            }
            26..=28 => {
                match dice.below(6) {
                    0 => dice.discard(&mut self.buffers),
                    1 => dice.discard(&mut self.programs),
                    2 => dice.discard(&mut self.kernels),
                    3 => dice.discard(&mut self.queues),
                    4 => dice.discard(&mut self.sequences),
                    _ => dice.discard(&mut self.signals),
                }
                Ok(())
            }
            _ => {
                let Launch { kernel, grid, args } = self.launch(dice)?;
                dice.pick(&self.queues)?.launch(kernel, grid, &args)
            }
        })
    }

    /// A launch that is usually right.
    fn launch(&self, dice: &mut Dice) -> Option<Launch<'_>> {
        let kernel = dice.pick(&self.kernels)?;
        if dice.below(6) == 0 {
            let mut three = || (dice.number() as u32, dice.number() as u32, dice.number() as u32);
            let grid = Grid { size: three(), workgroup: three(), lds_bytes: dice.number() as u32 };
            return Some(Launch {
                kernel,
                grid,
                args: dice.several(5, |dice| self.argument(dice))?,
            });
        }
        let args =
            kernel.info().ok()?.parameters.into_iter().map(|parameter| match parameter.kind {
                ParameterKind::Pointer => dice.pick(&self.buffers).map(Argument::Buffer),
                _ => Some(Argument::Bytes(vec![0; parameter.size as usize])),
            });
        Some(Launch { kernel, grid: crate::ONE, args: args.collect::<Option<_>>()? })
    }

    fn argument(&self, dice: &mut Dice) -> Option<Argument<'_>> {
        Some(match dice.below(6) {
            0 => Argument::Null,
            1 => Argument::U32(dice.number() as u32),
            2 => Argument::U64(dice.number()),
            3 => Argument::Bytes(vec![0xff; dice.below(10)]),
            _ => Argument::Buffer(dice.pick(&self.buffers)?),
        })
    }

    fn condition(&self, dice: &mut Dice) -> Option<Condition<'_>> {
        use Comparison::*;
        let comparison = *dice.pick(&[Equal, NotEqual, Less, GreaterOrEqual])?;
        Some(dice.pick(&self.signals)?.is(comparison, dice.number() as i64))
    }
}
