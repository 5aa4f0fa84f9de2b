package hubtest

import (
	"cmp"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"
)

// Storm returns how long a storm of faults lasts, which SOAK sets, and numbered sources for its choices, which SEED sets.
func Storm(t testing.TB) (length time.Duration, source func(number uint64) *rand.Rand) {
	t.Helper()
	length, err := time.ParseDuration(cmp.Or(os.Getenv("SOAK"), "4s"))
	check(t, err)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SEED"), "1"), 10, 64)
	check(t, err)
	return length, func(number uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, number)) }
}
