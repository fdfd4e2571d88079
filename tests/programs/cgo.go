// Go code that allocates through C. Each caller allocates a size of its own.
package main

/*
#include <stdlib.h>

extern void growStack(void);

static void *after_call_back(void) {
	growStack();
	return malloc(3000);
}
*/
import "C"

import "strings"

//go:noinline
func copyName() {
	C.CString(strings.Repeat("x", 999))
}

//go:noinline
func copyInGoroutine(done chan bool) {
	C.CString(strings.Repeat("x", 1999))
	done <- true
}

//go:noinline
func recurse(depth int) int {
	if depth == 0 {
		return 0
	}
	return recurse(depth-1) + 1
}

// Go moves a stack that it has to grow.
//
//export growStack
func growStack() {
	recurse(100000)
}

func main() {
	copyName()
	done := make(chan bool)
	go copyInGoroutine(done)
	<-done
	C.after_call_back()
	// Go's own exit bypasses the C library, and so leaves no dump.
	C.exit(0)
}
