package workspace

import (
	"fmt"
	"maps"
	"math"
	"runtime"
	"strconv"
	"strings"

	"sandhub/hub/process"
	"sandhub/hub/secret"
	"sandhub/session/wire"
)

// nodeDefaultHeapMB is the heap that Node chooses on a large machine.
const nodeDefaultHeapMB = 4096

// derivedEnvironment is the environment that follows from some settings.
type derivedEnvironment struct {
	settings *Settings
	env      *process.Environment
}

// environment returns the same pointer for as long as the settings stay the same.
func (w *Workspace) environment() *process.Environment {
	settings := w.settings.Load()
	derived := w.derived.Load()
	if derived == nil || derived.settings != settings {
		derived = &derivedEnvironment{settings, w.environmentOf(*settings)}
		w.derived.Store(derived)
	}
	return derived.env
}

func (w *Workspace) environmentOf(settings Settings) *process.Environment {
	runtimes := runtimeEnvironment(w.services.limitsOf(settings), w.services.isProxied(settings))
	if len(settings.Secrets) > 0 {
		trust, javaOption := secret.TrustVariables(w.Main().View.Support)
		maps.Copy(runtimes, trust)
		runtimes["JAVA_TOOL_OPTIONS"] += " " + javaOption
	}
	return &process.Environment{Own: settings.variables(), Runtimes: runtimes}
}

// runtimeEnvironment tells runtimes what they cannot find out in a sandbox. They would size their heaps
// and thread pools for the whole host, and Java reads no proxy from the usual variables.
func runtimeEnvironment(limits wire.Limits, proxied bool) map[string]string {
	env := map[string]string{}
	var java []string
	if memory := *limits.MemoryMB; memory > 0 {
		java = append(java, fmt.Sprintf("-XX:MaxRAM=%dm", memory))
		env["GOMEMLIMIT"] = fmt.Sprintf("%dMiB", memory*9/10)
		env["DOTNET_GCHeapHardLimit"] = fmt.Sprintf("%#x", memory<<20*3/4)
		if memory < nodeDefaultHeapMB {
			env["NODE_OPTIONS"] = fmt.Sprint("--max-old-space-size=", memory*3/4)
		}
	}
	if cpus := int(math.Ceil(*limits.CPUs)); 0 < cpus && cpus < runtime.NumCPU() {
		java = append(java, fmt.Sprint("-XX:ActiveProcessorCount=", cpus))
		for _, name := range []string{"GOMAXPROCS", "OMP_NUM_THREADS", "PYTHON_CPU_COUNT", "RAYON_NUM_THREADS", "CARGO_BUILD_JOBS"} {
			env[name] = strconv.Itoa(cpus)
		}
	}
	if proxied {
		for _, scheme := range []string{"http", "https"} {
			java = append(java, fmt.Sprintf("-D%[1]s.proxyHost=127.0.0.1 -D%[1]s.proxyPort=%[2]d", scheme, proxyPort))
		}
		java = append(java, "-Daether.connector.http.useSystemProperties=true") // for Maven from 3.9
	}
	if java != nil {
		env["JAVA_TOOL_OPTIONS"] = strings.Join(java, " ")
	}
	return env
}
