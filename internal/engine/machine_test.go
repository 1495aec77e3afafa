package engine

import "testing"

func TestParseTotalMemory(t *testing.T) {
	assertEqual(t, parseTotalMemory("MemTotal:       16777216 kB\nMemFree: 1 kB\n"), 16<<30)
	assertEqual(t, parseTotalMemory(""), 0)
}

func TestParallelismAndSpareMemory(t *testing.T) {
	for _, test := range []struct {
		limits              machineLimits
		expectedParallelism int
		hasSpareMemory      bool
	}{
		{machineLimits{2, 16 << 30}, 4, true},
		{machineLimits{2, 7 << 30}, 3, false},
		{machineLimits{8, 1 << 30}, 1, false},
		{machineLimits{64, 512 << 30}, 16, true},
		{machineLimits{8, 0}, 8, false},
	} {
		assertEqual(t, test.limits.computeParallelism(), test.expectedParallelism)
		assertEqual(t, test.limits.hasSpareMemory(), test.hasSpareMemory)
	}
}
