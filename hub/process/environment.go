package process

import "maps"

// Environment is the variables that a workspace adds to those of its sandbox. It never changes.
type Environment struct {
	// Own is the workspace's, and Runtimes the hub's variables beneath them.
	Own, Runtimes map[string]string
}

// of returns the variables, with those of a command on top.
func (e *Environment) of(command Command) map[string]string {
	env := maps.Clone(e.Runtimes)
	if command.HasTerminal() {
		env["TERM"] = "xterm-256color"
	}
	maps.Copy(env, e.Own)
	maps.Copy(env, command.Env)
	for _, name := range []string{"JAVA_TOOL_OPTIONS", "NODE_OPTIONS"} { // of two options, the later one wins
		if own := e.Runtimes[name]; own != "" && env[name] != own && env[name] != "" {
			env[name] = own + " " + env[name]
		}
	}
	return env
}

// Follow gives a kernel what has changed in its workspace's environment. The caller must have the kernel's turn.
func (in *Interpreter) Follow(env *Environment) {
	if env == in.env {
		return
	}
	before := in.env.of(Command{})
	after := env.of(Command{})
	changes := map[string]*string{}
	for name := range before {
		if _, stays := after[name]; !stays {
			changes[name] = in.instance.Variable(name)
		}
	}
	for name, value := range after {
		if old, wasSet := before[name]; !wasSet || old != value {
			changes[name] = &value
		}
	}
	if len(changes) > 0 {
		in.kernel.SetEnvironment(changes)
	}
	in.env = env
}
