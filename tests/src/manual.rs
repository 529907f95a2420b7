//! The manual as tests read it, and running its commands. `CONTRIBUTING.md` says what the words
//! after a fence mean.

use std::{env, fs, path::Path, process::Command};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeStream};

use crate::command::{Scratch, binary, repository};

/// Every section of the README, the guide for contributors and `docs/`.
pub fn sections() -> Vec<Section> {
    let names = fs::read_dir(repository("docs")).unwrap().map(|it| it.unwrap().file_name());
    let mut pages = Vec::from_iter(names.map(|name| format!("docs/{}", name.display())));
    pages.retain(|page| page.ends_with(".md"));
    pages.extend(["README.md", "CONTRIBUTING.md"].map(String::from));
    pages.sort();
    pages.iter().flat_map(|page| read_page(page)).collect()
}

/// A heading, and what follows it up to the next.
#[derive(Default)]
pub struct Section {
    /// The page's path in the repository.
    pub page: String,
    /// The heading, as a link names it.
    pub anchor: String,
    /// The blocks of code.
    pub blocks: Vec<Block>,
    /// The code within sentences and tables.
    pub spans: Vec<String>,
    /// Where its links and pictures lead.
    pub links: Vec<String>,
}

/// A block of code.
pub struct Block {
    /// The words after its fence. An indented block has none.
    pub words: Vec<String>,
    /// The code.
    pub text: String,
}

fn read_page(page: &str) -> Vec<Section> {
    let text = read(page);
    let mut events = TextMergeStream::new(Parser::new_ext(&text, Options::ENABLE_TABLES));
    let mut sections = vec![Section { page: page.into(), ..Section::default() }];
    while let Some(event) = events.next() {
        let section = sections.last_mut().unwrap();
        let mut text_until = |end: TagEnd| -> String {
            let inside = events.by_ref().take_while(|event| *event != Event::End(end));
            inside.fold(String::new(), |all, event| match event {
                Event::Text(text) | Event::Code(text) => all + &text,
                _ => all,
            })
        };
        match event {
            Event::Start(heading @ Tag::Heading { .. }) => {
                let mut anchor = text_until(heading.to_end()).to_lowercase().replace(' ', "-");
                anchor.retain(|c| c.is_alphanumeric() || "-_".contains(c));
                sections.push(Section { page: page.into(), anchor, ..Section::default() });
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                let words = info.split_whitespace().map(String::from).collect();
                section.blocks.push(Block { words, text: text_until(TagEnd::CodeBlock) });
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                section.links.push(dest_url.into_string());
            }
            Event::Code(span) => section.spans.push(span.into_string()),
            _ => {}
        }
    }
    sections
}

impl Section {
    /// The section with this [`id`](Self::id).
    pub fn find(id: &str) -> Self {
        let found = sections().into_iter().find(|section| section.id() == id);
        found.unwrap_or_else(|| panic!("the manual has no {id}"))
    }

    /// Such as `docs/guests.md#python`.
    pub fn id(&self) -> String {
        format!("{}#{}", self.page, self.anchor)
    }

    /// The commands that [`follow`](Self::follow) runs.
    pub fn script(&self) -> String {
        self.blocks.iter().map(Block::script).collect()
    }

    /// Runs the commands in order, and checks that they print what the section says. `prepare` may
    /// change each shell.
    #[track_caller]
    pub fn follow(&self, scratch: &Scratch, prepare: impl Fn(&mut Command)) {
        assert!(!self.script().is_empty(), "{} has nothing to run", self.id());
        self.follow_blocks(scratch, prepare, |_| true);
    }

    /// As [`follow`](Self::follow), for the blocks that are `chosen`.
    #[track_caller]
    pub fn follow_blocks(
        &self,
        scratch: &Scratch,
        prepare: impl Fn(&mut Command),
        chosen: impl Fn(&Block) -> bool,
    ) {
        for (at, block) in self.blocks.iter().enumerate() {
            if !block.has("sh") || !chosen(block) {
                continue;
            }
            let mut shell = block.shell(scratch);
            prepare(&mut shell);
            let output = shell.output().unwrap();
            let printed = String::from_utf8_lossy(&output.stdout);
            assert!(output.status.success(), "{}:\n{}{printed}", self.id(), block.text);
            let promised = self.blocks.get(at + 1).filter(|next| next.has("output"));
            for line in promised.iter().flat_map(|block| block.text.lines()) {
                let is_printed = printed.lines().any(|it| it.trim_end() == line);
                assert!(is_printed, "{}: no `{line}` in:\n{printed}", self.id());
            }
        }
    }
}

impl Block {
    /// Whether this word is after the fence.
    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|it| it == word)
    }

    /// The file that it is quoted from or run by.
    pub fn file(&self) -> Option<&str> {
        self.words.iter().map(String::as_str).find(|word| word.contains(['/', '.']))
    }

    /// The commands of a shell block, each on one line and without its comment.
    pub fn commands(&self) -> Vec<String> {
        let text = if self.has("sh") { self.text.replace("\\\n", "") } else { String::new() };
        let commands = text.lines().map(|line| line.split(" # ").next().unwrap().trim());
        commands.filter(|command| !command.is_empty()).map(String::from).collect()
    }

    fn script(&self) -> String {
        let commands = self.commands().into_iter();
        let own = commands.filter(|it| !is_run_by_ci(it) && installed_by(it).is_none());
        own.map(|command| command + "\n").collect()
    }

    fn shell(&self, scratch: &Scratch) -> Command {
        let mut script = format!("exec 2>&1\n{}", self.script());
        if self.has("checkout") {
            script.insert_str(0, "cd \"$AQUEDUCT\"\n");
        }
        let mut shell = shell(scratch, &script);
        if self.has("card") {
            shell.env("LD_PRELOAD", "libkfd_model.so").env_remove("AQUEDUCT_DEVICE");
            // The reset gives whoever follows the driver's events two to see.
            shell.envs([("KFD_MODEL", "gpus=2"), ("KFD_MODEL_DO", "reset-at 2 0 SMI_EVENTS")]);
            shell.env("LD_LIBRARY_PATH", env::current_exe().unwrap().parent().unwrap());
        }
        shell
    }
}

/// A [shell](Scratch::shell) with `aqueduct` on its path.
pub fn shell(scratch: &Scratch, script: &str) -> Command {
    let mut shell = scratch.shell(script);
    shell.env("PATH", env::var_os("PATH").unwrap());
    put_on_path(&mut shell, binary().parent().unwrap());
    shell
}

/// Makes a [`shell`] look in `folder` first.
pub fn put_on_path(shell: &mut Command, folder: &Path) {
    let path = shell.get_envs().find_map(|(name, value)| value.filter(|_| name == "PATH"));
    let folders = [folder.into()].into_iter().chain(env::split_paths(path.unwrap()));
    let path = env::join_paths(folders).unwrap();
    shell.env("PATH", path);
}

/// Whether `command` is CI, or starts one of its steps. A test that ran it would run itself.
pub fn is_run_by_ci(command: &str) -> bool {
    let steps = read(".ci/run") + &read("tests/tool-suite");
    let mut steps = steps.lines().map(|line| line.trim().trim_start_matches("step "));
    command == ".ci/run" || steps.any(|step| starts_with_words(step, command))
}

/// The packages that `command` installs from a registry. It would change the machine, so it is
/// compared with what the tool suite installs, not run.
pub fn installed_by(command: &str) -> Option<Vec<&str>> {
    const INSTALLERS: [&str; 5] =
        ["apt-get install", "cargo install", "npm install", "pip install", "rustup target add"];
    let command = command.trim_start_matches("sudo ");
    let words = INSTALLERS.iter().find_map(|it| command.strip_prefix(it))?.split_whitespace();
    let is_ours = |word: &str| ["--git", "--path"].contains(&word) || word.ends_with(".deb");
    (!words.clone().any(is_ours)).then(|| words.filter(|word| !word.starts_with('-')).collect())
}

/// Whether the first words of `text` are those of `start`.
pub fn starts_with_words(text: &str, start: &str) -> bool {
    let mut words = text.split_whitespace();
    start.split_whitespace().all(|word| words.next() == Some(word))
}

/// The text of a file of the repository.
#[track_caller]
pub fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}
