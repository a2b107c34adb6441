/* Where an Android program begins. Its C library wants the kernel's block of arguments, which is at the stack pointer,
 * and a list of constructors and destructors. The agent has none. */
int main(void);
_Noreturn void __libc_init(void *arguments, void (*unused)(void), int (*main)(void), const void *lists);

__attribute__((used)) static void enter(void *arguments) {
    static const void *const no_lists[6];
    __libc_init(arguments, 0, main, no_lists);
}

__asm__(".globl _start\n_start:\n mov x0, sp\n mov x29, xzr\n mov x30, xzr\n b enter");

/* The Android version that it is made for. Without one, the loader allows what old programs did. */
static const struct {
    unsigned name_bytes, bytes, type;
    char name[8];
    unsigned api_level;
} version __attribute__((used, aligned(4), section(".note.android.ident"))) = {8, 4, 1, "Android", 28};
