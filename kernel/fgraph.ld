/* What fgraph needs of a kernel's image. INCLUDE it inside SECTIONS, among the loaded data. */

/* The sites of -fpatchable-function-entry and -Zpatchable-function-entry. Each entry is tied to
   its function, so KEEP would keep every unused function too. */
__patchable_function_entries : ALIGN(8) {
    __start___patchable_function_entries = .;
    *(__patchable_function_entries)
    __stop___patchable_function_entries = .;
}

/* The sites of -pg -mrecord-mcount. */
__mcount_loc : ALIGN(8) {
    __start___mcount_loc = .;
    KEEP(*(__mcount_loc))
    __stop___mcount_loc = .;
}

/* The markers of FGRAPH_MARK and fgraph::mark!, and the word that each is switched through. */
fgraph_marks : ALIGN(4) {
    __start_fgraph_marks = .;
    *(fgraph_marks)
    __stop_fgraph_marks = .;
}
fgraph_mark_hooks : ALIGN(8) {
    QUAD(0)
    *(.bss.fgraph_marks)
}

/* Room for the names, which `fgraph symbols` fills in after the link. To change its size, define
   FGRAPH_SYMBOLS_SIZE before this. */
fgraph_symbols : ALIGN(8) {
    __start_fgraph_symbols = .;
    LONG(0)
    . += (DEFINED(FGRAPH_SYMBOLS_SIZE) ? FGRAPH_SYMBOLS_SIZE : 256K) - 4;
    __stop_fgraph_symbols = .;
}
