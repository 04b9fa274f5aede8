/* What both example kernels need in assembly: booting two CPUs, trap entry, and switching stacks.
   The kernel supplies kernel_main(command line), secondary_main() and trap(frame). */

.set KERNEL_CODE, 0x08
.set KERNEL_DATA, 0x10
.set BOOT_CODE, 0x18
.set SECONDARY_START, 0x8000
.set BOOT_STACK, 0x10000

/* This note has QEMU start the kernel in 32-bit mode, with no boot loader. */
.section .note.pvh, "a", @note
.balign 4
    .long 4, 8, 18
    .asciz "Xen"
    .quad boot

.text
.code32
.globl boot
boot:
    mov 24(%ebx), %ebp                  /* the command line */
    mov $secondary_start, %esi
    mov $SECONDARY_START, %edi
    mov $64, %ecx
    cld
    rep movsb
    mov $kernel_main, %esi
    mov $boot_stacks + BOOT_STACK, %esp
enter_long_mode:
    lgdt boot_gdt_pointer
    mov $0x20, %eax                     /* physical address extension */
    mov %eax, %cr4
    mov $top_table, %eax
    mov %eax, %cr3
    mov $0xc0000080, %ecx               /* EFER */
    rdmsr
    or $0x100, %eax
    wrmsr
    mov $0x80010011, %eax               /* paging, write protection, protected mode */
    mov %eax, %cr0
    ljmp $KERNEL_CODE, $1f
.code64
1:  mov $KERNEL_DATA, %eax
    .irp segment, ds, es, ss
    mov %eax, %\segment
    .endr
    mov %esp, %esp
    mov %ebp, %edi
    mov %esi, %esi
    xor %ebp, %ebp
    call *%rsi

/* The second CPU begins at a copy of this, in real mode. */
.code16
secondary_start:
    lgdtl SECONDARY_START + boot_gdt_pointer - secondary_start
    mov $0x11, %eax
    mov %eax, %cr0
    ljmpl $BOOT_CODE, $1f
boot_gdt_pointer:
    .word 4 * 8 - 1
    .long boot_gdt
.code32
1:  mov $KERNEL_DATA, %eax
    mov %eax, %ds
    mov $secondary_main, %esi
    mov $boot_stacks + 2 * BOOT_STACK, %esp
    jmp enter_long_mode
.code64

/* The entry of vector N is at trap_entries + 16 * N. The frame is, from low addresses up: r11,
   r10, r9, r8, rdi, rsi, rdx, rcx, rax, the vector, the error code, and the CPU's five words. */
.balign 16
.globl trap_entries
trap_entries:
.set vector, 0
.rept 64
    .balign 16
    .if !((0x60227d00 >> vector) & 1)   /* the vectors that come with an error code */
    push $0
    .endif
    push $vector
    jmp 1f
    .set vector, vector + 1
.endr
1:  .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    push %\register
    .endr
    mov %rsp, %rdi
    cld
    call trap
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    pop %\register
    .endr
    add $16, %rsp
    iretq

/* switch_stacks(where to save this stack, the stack to go on with) */
.globl switch_stacks
switch_stacks:
    .irp register, rbp, rbx, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    .irp register, r15, r14, r13, r12, rbx, rbp
    pop %\register
    .endr
    ret

.data
.balign 8
boot_gdt:
    .quad 0, 0x00af9b000000ffff, 0x00cf93000000ffff, 0x00cf9b000000ffff

/* The first 32 MiB and the local APIC are mapped to themselves, in pages of 2 MiB. */
.balign 4096
top_table:
    .quad gigabytes + 7
    .fill 511, 8, 0
gigabytes:
    .quad page_directory + 7, 0, 0, device_directory + 3
    .fill 508, 8, 0
.globl page_directory
page_directory:
    .quad 0x83, 0x200000 + 0x81
    .set page, 2
    .rept 14
    .quad page * 0x200000 + 0x83
    .set page, page + 1
    .endr
    .fill 496, 8, 0
device_directory:
    .fill 503, 8, 0
    .quad 0xfee00000 + 0x9b
    .fill 8, 8, 0

.bss
.balign 16
boot_stacks:
    .skip 2 * BOOT_STACK

.text
