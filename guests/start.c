// The entry point of a guest that is linked with Debian 12's wasi-libc.
//
// That libc's own leaves constructors and destructors to the linker, which then runs them around
// every exported function. The host calls one of those to allocate, and traps if it uses WASI.

#include <stdlib.h>

void __wasm_call_ctors(void);
int __main_void(void);
void __wasm_call_dtors(void);

__attribute__((export_name("_start"))) void _start(void) {
  __wasm_call_ctors();
  int status = __main_void();
  if (status != 0) exit(status);
  __wasm_call_dtors();
}
