// Goroutines that allocate through cgo while the collector preempts them.
package main

/*
#include <stdlib.h>
#include <string.h>
__attribute__((noinline)) void *hoard_in_c(size_t size) { return memset(malloc(size), 1, 64); }
*/
import "C"

import (
	"fmt"
	"runtime"
	"sync"
)

func main() {
	var group sync.WaitGroup
	for worker := 0; worker < 16; worker++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for i := 0; i < 100; i++ {
				C.hoard_in_c(100000)
				C.free(C.hoard_in_c(100))
				if i%20 == 0 {
					runtime.GC()
				}
			}
		}()
	}
	group.Wait()
	fmt.Println("done")
}
