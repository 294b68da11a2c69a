package budget

import (
	"os"
	"runtime"
	"sync/atomic"
)

// cores is what GOMAXPROCS was before AddThreads, or zero.
var cores atomic.Int32

// Cores is how many CPUs the process may use, which follows a container's limit.
func Cores() int {
	if n := cores.Load(); n > 0 {
		return int(n)
	}
	return runtime.GOMAXPROCS(0)
}

// AddThreads lets Go run more threads than there are cores, unless the user
// chose a number. Go is slow to replace a thread that waits for the disk, which
// leaves cores idle; the kernel does it at once. It changes the whole process,
// so it is for a command and never for a library call.
func AddThreads() {
	if n := Cores(); os.Getenv("GOMAXPROCS") == "" && n < leastLocalWorkers {
		cores.Store(int32(n))
		runtime.GOMAXPROCS(min(4*n, leastLocalWorkers))
	}
}
