// Writes one heap profile both as text, as ?debug=1 does, and as pprof.
package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
)

var kept [][]byte

func block(size int) []byte {
	return make([]byte, size)
}

//go:noinline
func hoard() {
	for i := 0; i < 20000; i++ {
		kept = append(kept, block(2048))
	}
}

func write(name string, form int) {
	file, _ := os.Create(name)
	defer file.Close()
	pprof.Lookup("heap").WriteTo(file, form)
}

func main() {
	if len(os.Args) > 1 {
		runtime.MemProfileRate = 1
	}
	hoard()
	// Only a collection changes the profile.
	runtime.GC()
	debug.SetGCPercent(-1)
	write("go.txt", 1)
	write("go.pb.gz", 0)
}
