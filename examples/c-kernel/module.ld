ENTRY(module)
FGRAPH_SYMBOLS_SIZE = 1K;

SECTIONS {
    . = 16M;
    .text : { *(.head) *(.text .text.* .rodata .rodata.*) }
    INCLUDE fgraph.ld
    /DISCARD/ : { *(.eh_frame .note.*) }
}
