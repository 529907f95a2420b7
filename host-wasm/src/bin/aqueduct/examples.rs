//! `aqueduct examples`: something to run, for those who have the command and no checkout.

use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};

use crate::{files, outputs::Outputs};

const FILES: [(&str, &[u8]); 4] = [
    ("mandelbrot.wasm", include_bytes!("../../../prebuilt/mandelbrot.wasm")),
    ("mandelbrot.hsaco", include_bytes!("../../../prebuilt/mandelbrot.hsaco")),
    ("saxpy.wasm", include_bytes!("../../../prebuilt/saxpy.wasm")),
    ("saxpy.hsaco", include_bytes!("../../../prebuilt/saxpy.hsaco")),
];

/// Save two example guests and their GPU code, ready to run
#[derive(clap::Args)]
pub struct Examples {
    /// The folder for them, which is created if it is missing
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
}

impl Examples {
    pub fn run(self) -> Result<ExitCode> {
        let folder = self.dir.display();
        fs::create_dir_all(&self.dir).with_context(|| format!("cannot create {folder}"))?;
        let mut outputs = Outputs::default();
        for (name, contents) in FILES {
            let path = self.dir.join(name);
            if path.exists() {
                let same = files::read(&path, contents.len() as u64).is_ok_and(|it| it == contents);
                ensure!(same, "{folder} has a different {name}. Remove it, or name another folder");
            } else {
                outputs.stage(&path, |file| file.write_all(contents))?;
            }
        }
        outputs.commit()?;
        crate::tell(format_args!(
            "In {folder}, try: aqueduct run mandelbrot.wasm --code mandelbrot=mandelbrot.hsaco"
        ));
        Ok(ExitCode::SUCCESS)
    }
}
