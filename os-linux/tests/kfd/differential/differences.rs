//! Where we depart from ROCR 6.3.3, and why.

pub struct Difference {
    /// The names of the facts, separated by `|`. One `*` in a name matches any text.
    pub facts: &'static str,
    /// The start of the names of the cards concerned.
    cards: &'static str,
    /// ROCR's value and ours, as patterns of the same kind. `-` means that there is none.
    values: [&'static str; 2],
}

impl Difference {
    pub fn covers(&self, card: &str, fact: &str, theirs: &str, ours: &str) -> bool {
        card.starts_with(self.cards)
            && matches(self.facts, fact)
            && matches(self.values[0], theirs)
            && matches(self.values[1], ours)
    }
}

fn matches(patterns: &str, text: &str) -> bool {
    patterns.split('|').any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => text.starts_with(start) && text.ends_with(end),
        None => text == pattern,
    })
}

const fn on(
    cards: &'static str,
    facts: &'static str,
    theirs: &'static str,
    ours: &'static str,
) -> Difference {
    Difference { facts, cards, values: [theirs, ours] }
}

const ALL: &str = "gfx";

pub const DIFFERENCES: &[Difference] = &[
    // Secondary contexts have no USERPTR, and any change to such pages stops all queues.
    on(ALL, "*: heap", "USERPTR", "GTT"),
    // We grant no right that is not needed.
    on(ALL, "code: writable|trap handler: writable", "true", "false"),
    on(ALL, "host buffer: executable|device buffer: executable", "true", "false"),
    // Our device buffers are visible to the CPU only on request.
    on(ALL, "device buffer: public", "true", "false"),
    // ROCR takes both from its pool for kernel arguments. Neither changes while a kernel runs.
    on(ALL, "host buffer: uncached|trap handler: uncached", "true", "false"),
    // A copy queue is a stream like any other. Its ring holds 256 submissions.
    on(ALL, "SDMA queue queue_priority", "15", "7"),
    on(ALL, "SDMA queue ring_size", "1048576", "65536"),
    // We let the driver pick the engine, and it reads the id only for queues of type 4.
    on(ALL, "SDMA queue sdma_engine_id", "*", "0"),
    on("gfx9", "SDMA queue queue_type", "4", "1"),
    // For those, ROCR also allocates what only compute queues use.
    on("gfx9", "SDMA queue ctx_save_*|SDMA queue ctl_stack_*|SDMA queue eop_*", "*", "0|null|-"),
    // Later versions of ROCR mark these stores as going to system memory, as we do.
    on("gfx12", "SDMA fence", "[30005]", "[130005]"),
    // Later versions of ROCR moved this all-ones field, and firmware was written for those.
    on(ALL, "amd_queue_t 0xc8|amd_queue_t 0xcc", "0x0", "0xffffffff"),
    on(ALL, "amd_queue_t 0xd0|amd_queue_t 0xd4", "0xffffffff", "0x0"),
    // Only software rings through this signal, and no kernel is to ring a tracked queue.
    on(ALL, "amd_queue_t doorbell signal*", "*", "null|-"),
    // Ours is a barrier with fences, as it shares its queue with the dispatches that need it.
    on(ALL, "invalidation header", "0x10000", "0x11500"),
    // Above 140 MiB, ROCR gives each dispatch just enough scratch and takes it back. We keep up
    // to an eighth of the card's memory, which spares a stall on every dispatch.
    on(ALL, "scratch waves", "enough for one use", "*"),
    // These are libdrm's.
    on(ALL, "calls GET_CLIENT|calls VERSION", "true", "-"),
    // ROCR sets scratch aside in advance, and we do not.
    on(ALL, "calls AVAILABLE_MEMORY", "true", "-"),
    // Only gfx8, and the driver's mode without a hardware scheduler, use this address.
    on(ALL, "calls SET_SCRATCH_BACKING_VA", "true", "-"),
    // Our few events last as long as their context.
    on(ALL, "calls DESTROY_EVENT", "true", "-"),
];
