package engine

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// bytesPerRoot is the memory of one engine and two processes of a provider as large as AWS's.
	bytesPerRoot = 2 << 30
	// bytesPerRootWithTunedGC is the memory of the same processes with GOGC=400.
	bytesPerRootWithTunedGC = 3 << 30
	// maxParallelism keeps the concurrent roots below the clouds' rate limits.
	maxParallelism = 16
)

// machineLimits is the CPU and the memory that this process may use.
type machineLimits struct {
	coreCount int
	// memoryBytes is zero if unknown, as it is on macOS and Windows.
	memoryBytes uint64
}

// getMachineLimits returns the limits of this machine, which it reads only once.
var getMachineLimits = sync.OnceValue(func() machineLimits {
	// Read /proc/meminfo instead of calling sysinfo(2), which reports the host's memory in an LXC container.
	meminfo, _ := os.ReadFile("/proc/meminfo")
	memoryBytes := parseTotalMemory(string(meminfo))
	if cgroupLimit, err := memlimit.FromCgroup(); err == nil {
		memoryBytes = min(memoryBytes, cgroupLimit)
	}
	// Use GOMAXPROCS as the core count, because it respects the cgroup's CPU limit.
	return machineLimits{coreCount: runtime.GOMAXPROCS(0), memoryBytes: memoryBytes}
})

// parseTotalMemory returns the MemTotal value, in bytes, from meminfo, which is the content of /proc/meminfo. It
// returns 0 if meminfo does not start with that field.
func parseTotalMemory(meminfo string) uint64 {
	fields := strings.Fields(meminfo)
	if len(fields) < 2 || fields[0] != "MemTotal:" {
		return 0
	}
	kibibytes, _ := strconv.ParseUint(fields[1], 10, 64)
	return kibibytes << 10
}

// GetDefaultParallelism returns the number of roots to process concurrently on this machine.
func GetDefaultParallelism() int { return getMachineLimits().computeParallelism() }

// computeParallelism returns the number of roots to process concurrently, from 1 to maxParallelism. It allows two roots
// for each core if the memory is sufficient, because a plan waits for the cloud's API about as long as it computes. If
// the memory size is unknown, it allows one root for each core.
func (m machineLimits) computeParallelism() int {
	if m.memoryBytes == 0 {
		return min(m.coreCount, maxParallelism)
	}
	return max(1, min(2*m.coreCount, int(m.memoryBytes/bytesPerRoot), maxParallelism))
}

// hasSpareMemory reports whether each concurrent root has enough memory to run with GOGC=400.
func (m machineLimits) hasSpareMemory() bool {
	return m.memoryBytes/uint64(m.computeParallelism()) >= bytesPerRootWithTunedGC
}

// withTunedGC returns env with GOGC=400, which saves CPU time and uses more memory. It returns env unchanged if the
// machine has no spare memory, or if the user has set GOGC or GOMEMLIMIT.
func (env environment) withTunedGC() environment {
	if !getMachineLimits().hasSpareMemory() || env.getValue("GOGC") != "" || env.getValue("GOMEMLIMIT") != "" {
		return env
	}
	return env.withValue("GOGC", "400")
}
