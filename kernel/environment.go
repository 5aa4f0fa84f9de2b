package kernel

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// readAtStart starts the names of variables that interpreters and common libraries read only once.
var readAtStart = []string{
	"PYTHON", "LD_", "GLIBC_", "MALLOC_", "LC_", "LANG", "TZ", "PATH", "HOME", "TMPDIR", "VIRTUAL_ENV", "BASH", "SHELLOPTS", "POSIXLY_", "IFS",
	"OMP_", "MKL_", "OPENBLAS_", "NUMEXPR_", "NPY_", "MPL", "POLARS_", "RAYON_", "ARROW_", "CUDA_", "TF_", "HF_", "TORCH_", "JAX_", "XDG_",
}

// CanSetLive reports whether a running kernel can take a new value of a variable.
func CanSetLive(name string) bool {
	isIdentifier, _ := regexp.MatchString(`^[A-Za-z_][A-Za-z0-9_]*$`, name)
	return isIdentifier && !slices.ContainsFunc(readAtStart, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// SetEnvironment gives variables to the running Python and bash kernels, as if those had started with them. What a cell has set stays.
func (s *Set[I]) SetEnvironment(ctx context.Context, env map[string]string) error {
	for k, in := range s.savable() {
		if k.turn.Acquire(ctx, 1) != nil {
			return context.Cause(ctx)
		}
		d := in.Kernel().driver
		d.send(request{Op: "environment", Env: env})
		_, err := d.await(ctx, "done", ReadyLimit)
		k.turn.Release(1)
		if err != nil {
			return err
		}
	}
	return nil
}

func encodeEnvironmentForBash(env map[string]string) (script []byte) {
	for name, value := range env {
		script = fmt.Appendf(script, "{ __sandhub_read %d; __sandhub_set_variable %s; } 2>/dev/null\n%s", len(value), name, value)
	}
	return append(script, "{ __sandhub_answer null; } 2>/dev/null\n"...)
}
