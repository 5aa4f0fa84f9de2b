package kernel

import (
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

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// CanSetLive reports whether a running kernel that takes a new value of a variable is as one that had started with it.
func CanSetLive(name string) bool {
	return identifier.MatchString(name) && !slices.ContainsFunc(readAtStart, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// SetEnvironment changes variables, and unsets those that are nil. What a cell has set stays.
// A driver does not answer this request, and serves it before the next.
func (k *Kernel) SetEnvironment(env map[string]*string) {
	k.driver.send(request{Op: "environment", Env: env})
}

// override sets variables, whatever cells have set. It and endOverride get no answer either.
func (k *Kernel) override(variables map[string]string) {
	env := map[string]*string{}
	for name, value := range variables {
		env[name] = &value
	}
	k.driver.send(request{Op: "override", Env: env})
}

// endOverride puts back what override has replaced.
func (k *Kernel) endOverride() { k.driver.send(request{Op: "end_override"}) }

// encodeEnvironmentForBash calls a function of the driver for each variable.
func encodeEnvironmentForBash(function string, env map[string]*string) (script []byte) {
	for name, value := range env {
		switch {
		case !identifier.MatchString(name): // bash has no such variables
		case value == nil:
			script = fmt.Appendf(script, "{ %s %s unset; } 2>/dev/null\n", function, name)
		default:
			script = fmt.Appendf(script, "{ __sandhub_read %d; %s %s; } 2>/dev/null\n%s", len(*value), function, name, *value)
		}
	}
	return script
}
