/* QEMU puts the device tree below the image, at the start of RAM. */
MEMORY {
    image : ORIGIN = 0x40200000, LENGTH = 64M
}
