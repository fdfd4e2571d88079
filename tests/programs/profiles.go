// Writes each kind of profile that Go's runtime has.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte

//go:noinline
func hoard() {
	for i := 0; i < 20000; i++ {
		kept = append(kept, make([]byte, 2000))
	}
}

func contend(lock *sync.Mutex, group *sync.WaitGroup) {
	defer group.Done()
	for i := 0; i < 20; i++ {
		lock.Lock()
		for start := time.Now(); time.Since(start) < 3*time.Millisecond; {
		}
		lock.Unlock()
	}
}

func write(kind string, name string) {
	runtime.GC()
	file, _ := os.Create(name + ".pb.gz")
	defer file.Close()
	pprof.Lookup(kind).WriteTo(file, 0)
}

func main() {
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	cpu, _ := os.Create("cpu.pb.gz")
	pprof.StartCPUProfile(cpu)
	var lock sync.Mutex
	var group sync.WaitGroup
	for _, name := range []string{"heap1", "heap2", "heap"} {
		hoard()
		group.Add(2)
		go contend(&lock, &group)
		go contend(&lock, &group)
		group.Wait()
		write("heap", name)
	}
	pprof.StopCPUProfile()
	write("mutex", "mutex")
	write("block", "block")
}
