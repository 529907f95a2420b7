//! Every command and sample in the manual is run, and every link leads somewhere.

use std::path::Path;

use aqueduct_linux::{
    Grid, QueueOptions, Trace, loader::limits, platform::MAX_DEVICES, soft_gpu::Options,
};
use aqueduct_tests::{
    command::{Scratch, repository},
    manual::{Block, Section, installed_by, is_run_by_ci, read, sections, starts_with_words},
};
use aqueduct_wasm::{Guest, Quotas};

/// Fails with all that `faults` finds in any section.
#[track_caller]
fn assert_no_section_has(faults: impl Fn(&Section) -> Vec<String>) {
    let sections = sections();
    assert!(sections.iter().any(|section| !section.blocks.is_empty()));
    let located = |section: &Section| {
        Vec::from_iter(faults(section).iter().map(|fault| format!("{}: {fault}\n", section.id())))
    };
    let all = String::from_iter(sections.iter().flat_map(located));
    assert!(all.is_empty(), "\n{all}");
}

/// Whether `file` holds `text`, however their lines are broken.
fn holds(file: &str, text: &str) -> bool {
    let squeeze = |text: &str| String::from_iter(text.replace("\\\n", "").split_whitespace());
    squeeze(&read(file)).contains(&squeeze(text))
}

fn is_installed_by_ci(package: &str) -> bool {
    let name = package.rsplit('/').next().unwrap();
    [".ci/run", "tests/tool-suite", "guests/install-tools"].iter().any(|file| holds(file, name))
}

/// Whether some command of the manual, and so some test, starts with these words.
fn is_run(start: &str) -> bool {
    let blocks = sections().into_iter().flat_map(|section| section.blocks);
    let mut commands = blocks.flat_map(|block| block.commands());
    is_run_by_ci(start) || commands.any(|command| starts_with_words(&command, start))
}

fn why_untested(section: &Section, at: usize, block: &Block) -> Option<String> {
    let words = Vec::from_iter(block.words.iter().map(String::as_str));
    match (&words[..], block.file()) {
        (["sh", ..], file) => block.commands().iter().find_map(|command| {
            if let Some(packages) = installed_by(command) {
                let stray = packages.into_iter().find(|it| !is_installed_by_ci(it))?;
                return Some(format!("CI does not install `{stray}`"));
            }
            let file = file.filter(|_| !is_run_by_ci(command))?;
            let runs_it = holds(file, &format!("{:?}", section.id())) || holds(file, command);
            (!runs_it).then(|| format!("{file} does not run `{command}`"))
        }),
        ([_, _], Some(file)) => {
            (!holds(file, &block.text)).then(|| format!("{file} does not hold\n{}", block.text))
        }
        (["rust"], _) => (!holds("tests/src/lib.rs", &format!("/{}\")]", section.page)))
            .then(|| "tests/src/lib.rs does not make this page a doctest".into()),
        (["text", "output"], _) if at > 0 && section.blocks[at - 1].has("sh") => None,
        (["text"], _) => None,
        _ => Some(format!("nothing runs this block; see CONTRIBUTING.md\n{}", block.text)),
    }
}

#[test]
fn every_block_is_run_or_quoted_from_a_tested_file() {
    assert_no_section_has(|section| {
        let blocks = section.blocks.iter().enumerate();
        blocks.filter_map(|(at, block)| why_untested(section, at, block)).collect()
    });
}

#[test]
fn every_command_and_path_in_a_sentence_is_real() {
    let is_path = |word: &str| {
        word.split_once('/').is_some_and(|(folder, _)| {
            !["", ".", "..", "target"].contains(&folder) && repository(folder).is_dir()
        })
    };
    let fault = |span: &String| match Vec::from_iter(span.split_whitespace())[..] {
        [path] if is_path(path) && !repository(path).exists() => Some(format!("no `{path}`")),
        // Two words, such as `cargo install`, only name a command.
        ["aqueduct" | "cargo", _, _, ..] if !is_run(span) => Some(format!("nothing runs `{span}`")),
        [script, _, ..] if is_path(script) && !is_run(span) => {
            Some(format!("nothing runs `{span}`"))
        }
        _ => None,
    };
    assert_no_section_has(|section| section.spans.iter().filter_map(fault).collect());
}

#[test]
fn every_link_leads_somewhere() {
    let real = |path: &Path| path.canonicalize().ok();
    let headings = Vec::from_iter(
        sections().into_iter().map(|section| (real(&repository(&section.page)), section.anchor)),
    );
    assert_no_section_has(|section| {
        let page = repository(&section.page);
        let is_broken = |link: &&String| {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file =
                real(&if file.is_empty() { page.clone() } else { page.with_file_name(file) });
            file.is_none() || !anchor.is_empty() && !headings.contains(&(file, anchor.into()))
        };
        let relative = section.links.iter().filter(|link| !link.contains("://"));
        relative.filter(is_broken).map(|link| format!("broken link to {link}")).collect()
    });
}

#[test]
fn the_commands_work() {
    for section in sections() {
        section.follow_blocks(&Scratch::default(), |_| (), |block| block.file().is_none());
    }
}

#[test]
#[ignore = "needs QEMU and bare-metal Rust targets; run tests/tool-suite"]
fn the_firmware_boots() {
    Section::find("docs/porting.md#running-the-firmware").follow(&Scratch::default(), |_| ());
}

#[test]
fn the_stated_limits_are_the_codes_own() {
    let size = |bytes: u64| {
        let unit = (bytes.trailing_zeros() / 10).min(3);
        format!("{} {}", bytes >> (10 * unit), ["bytes", "KiB", "MiB", "GiB"][unit as usize])
    };
    let (quotas, slots) = (Quotas::default(), QueueOptions::SLOTS);
    let page = read("docs/limits.md").replace(',', "");
    for (row, limit) in [
        ("GPUs in a machine", MAX_DEVICES.to_string()),
        ("Slots in a ring", format!("{} to {}", slots.start(), slots.end())),
        ("Stack of a work-item", size(Grid::DEFAULT_STACK_BYTES.into())),
        ("Spans in a trace", Trace::MAX_SPANS.to_string()),
        ("Memory of one code object", size(limits::IMAGE_BYTES)),
        ("One compressed bundle expanded", size(limits::EXPANDED_BYTES)),
        ("All compressed bundles of a file", format!("That plus {} times", limits::EXPANSION)),
        ("Containers within containers", format!("{} deep", limits::NESTING)),
        ("Alignment of a segment or section", size(limits::ALIGNMENT)),
        ("Arguments that a kernel declares", size(limits::KERNARG_BYTES.into())),
        ("Tables that name the same bytes again", format!("{} times", limits::REUSE)),
        ("`time`", format!("{} s", quotas.time.as_secs())),
        ("`wasm_memory`", size(quotas.wasm_memory)),
        ("`gpu_memory`", size(quotas.gpu_memory)),
        ("`handles`", quotas.handles.to_string()),
        ("`wasi_handles`", quotas.wasi_handles.to_string()),
        ("`queues`", quotas.queues.to_string()),
        ("`packets_in_flight`", quotas.packets_in_flight.to_string()),
        ("`recorded_launches`", quotas.recorded_launches.to_string()),
        ("`guest_code_bytes`", size(quotas.guest_code_bytes)),
        ("A guest's file", size(Guest::MAX_BYTES)),
        ("Memory of the software GPU", size(Options::default().memory_bytes)),
    ] {
        assert!(page.contains(&format!("| {row} | {limit} ")), "{row} is {limit}");
    }
}
