/* QEMU puts the device tree below the image, at the start of RAM. */
MEMORY {
    image : ORIGIN = 0x40200000, LENGTH = 64M
}

/* aarch64-rt finds its vectors with `adr`, which reaches 1 MiB: less than the image's code. */
SECTIONS {
    .vectors : { *(.text.vector_table* .text.*10aarch64_rt*) } >image
} INSERT AFTER .init;
