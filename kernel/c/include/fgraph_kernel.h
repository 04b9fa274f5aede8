/* Function-graph tracing for x86_64 kernels. Link with libfgraph_kernel.a, which uses no SSE, red
 * zone or thread-local storage, and needs no symbol of the kernel's.
 *
 * docs/kernel-porting.md leads through a port, and docs/kernel.md has the rules of each function.
 * A function that returns int gives 0, or -1 after printing why through the host's `write`. */

#ifndef FGRAPH_KERNEL_H
#define FGRAPH_KERNEL_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Keeps the compiler from giving a function a site, under -pg or -fpatchable-function-entry. */
#define FGRAPH_NOTRACE __attribute__((no_instrument_function, patchable_function_entry(0, 0)))

/* Takes text, which has no NUL at its end, and is usually a whole line. */
typedef void fgraph_write_fn(const char *text, size_t length);

/* Setting up. A field that is left zero gets the default in brackets. */

struct fgraph_host {
    fgraph_write_fn *write;         /* for errors and warnings [none] */
    void (*panic)(void);            /* stops the kernel, after `write` has said why [ud2] */
    int (*cpu)(void);               /* this CPU from 0, or -1 while it cannot tell [always 0] */
    uint64_t (*clock)(void);        /* [the time-stamp counter] */
    void (*interrupt_others)(void); /* makes patching quicker [wait for their timers] */
    const char *never_trace;        /* patterns [none] */
    uint64_t hertz;                 /* of `clock` [measured against the PIT] */
    uint32_t cpus;                  /* [1] */
    uint32_t tasks;                 /* how many may exist at once [64] */
    uint32_t depth;                 /* traced calls in progress in one task [48] */
    uint32_t module_sites;          /* of all modules together [0] */
};

/* On the first CPU, with its IDT loaded and `cpu` working, before other CPUs and tasks run. The
 * memory and the `never_trace` string are the tracer's for ever. */
int fgraph_init(const struct fgraph_host *host, void *memory, size_t size);

/* On each other CPU, with its IDT loaded and `cpu` working. */
int fgraph_cpu_online(void);

/* Hooks. They are safe in any context, and do nothing before fgraph_init. Ids begin at 1. */

/* `stack` is the lowest address of the task's kernel stack, or NULL if that is not known. */
void fgraph_task_create(uint32_t id, const char *name, const void *stack, size_t stack_size);
void fgraph_task_rename(uint32_t id, const char *name);
/* With interrupts masked, just before the assembly that swaps stacks. */
void fgraph_task_switch(uint32_t id);
/* Likewise, on the way back to the code that brought this CPU online. */
void fgraph_task_idle(void);
/* Before the task leaves its calls and handlers in progress for good, as in a jump to ring 3. */
void fgraph_task_unwind(void);
/* By the task itself before its last switch, or by another once it will never run again. */
void fgraph_task_exit(uint32_t id);

void fgraph_interrupt_enter(void);
void fgraph_interrupt_exit(void);
void fgraph_nmi_enter(void);
void fgraph_nmi_exit(void);

void fgraph_syscall_enter(uint64_t number, const uint64_t arguments[6]);
void fgraph_syscall_exit(uint64_t number, int64_t result);

/* Puts a comment into the graph. It knows %d %i %u %x %p %s %c and %%, with l, ll or z. A width is
 * ignored. At any other conversion the rest of the format is shown as it is. */
static inline void fgraph_printk(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Control. */

/* Runs commands such as "current_tracer=function_graph max_graph_depth=3", or "trace". Output and
 * errors go to `write`, or if that is NULL to the host's. Hold no spinlock. */
int fgraph_control(const char *commands, fgraph_write_fn *write);

/* Backtraces and panics. */

/* Where the call with this return slot really returns to. */
uintptr_t fgraph_return_address(const uintptr_t *slot);
/* The name of the function at `address`, with no NUL at its end, or NULL. */
const char *fgraph_symbol_name(uintptr_t address, size_t *length);
/* Stores the functions of up to 32 of this task's traced calls, innermost first. Returns how many. */
size_t fgraph_traced_calls(uintptr_t *functions, size_t capacity);
/* Stops tracing for good and prints the last events. Stop the other CPUs first, and never return. */
void fgraph_write_last_calls(size_t events, fgraph_write_fn *write);

/* Modules. The pointers are the bounds of two of the module's sections, which fgraph.ld gives. */

struct fgraph_module {
    const uintptr_t *sites_start, *sites_stop;
    const void *symbols_start, *symbols_stop; /* or both NULL */
};

/* Before any of its code runs. */
int fgraph_module_load(const struct fgraph_module *module);
/* After the last of its code has run, and before its memory is freed. */
int fgraph_module_unload(const struct fgraph_module *module);

/* Users of the kernel's own. Their callbacks run in any context, with interrupts masked. */

enum fgraph_end { FGRAPH_RETURN, FGRAPH_TAIL, FGRAPH_UNWOUND };

/* Fields may be added at the end. Times are in ticks. */
struct fgraph_call {
    uintptr_t ip;        /* the function's site */
    uintptr_t parent_ip; /* its return address; not on exit */
    uint64_t time;       /* not for `function` */
    uint64_t duration;   /* on exit */
    uint64_t result[2];  /* rax and rdx, on exit */
    uint64_t *data;      /* two words that `entry` can leave for `exit` */
    uint32_t depth;      /* not for `function` */
    uint32_t end;        /* on exit: an enum fgraph_end */
};

/* Set either `function`, or any of `entry` and `exit`, and leave the rest zero. It must stay in
 * place while it is registered. */
struct fgraph_user {
    void (*function)(struct fgraph_user *user, const struct fgraph_call *call);
    int (*entry)(struct fgraph_user *user, const struct fgraph_call *call); /* 0 declines it */
    void (*exit)(struct fgraph_user *user, const struct fgraph_call *call);
    uintptr_t reserved[5];
};

/* `filters` are commands, such as "set_graph_function=sys_read max_graph_depth=2". */
int fgraph_user_register(struct fgraph_user *user, const char *filters);
int fgraph_user_control(struct fgraph_user *user, const char *commands, fgraph_write_fn *write);
/* When it returns 0, no callback is running or will run. */
int fgraph_user_unregister(struct fgraph_user *user);

/* How fgraph_printk reaches the library. */

void fgraph_comment(const char *format, uint64_t (*next)(void *arguments, int is_wide), void *arguments);

FGRAPH_NOTRACE static inline uint64_t fgraph_next_argument(void *arguments, int is_wide) {
    va_list *list = (va_list *)arguments;
    return is_wide ? va_arg(*list, uint64_t) : va_arg(*list, unsigned);
}

FGRAPH_NOTRACE static inline void fgraph_printk(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fgraph_comment(format, fgraph_next_argument, &arguments);
    va_end(arguments);
}

#ifdef __cplusplus
}
#endif

#endif
