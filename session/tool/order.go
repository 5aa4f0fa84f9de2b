package tool

import (
	"cmp"

	"sandhub/kernel"
	"sandhub/session/call"
)

// byInput keeps the order of what is sent to one process's input.
func byInput(arguments call.Fields, _ string) []string {
	return []string{"input " + arguments.Text("id")}
}

// bySize keeps the order of one terminal's sizes. They do not wait behind an input that is full.
func bySize(arguments call.Fields, _ string) []string {
	return []string{"size " + arguments.Text("id")}
}

// byKernel keeps the order of the calls to one kernel. A fork also takes a place at the new kernel.
func byKernel(arguments call.Fields, tree string) []string {
	name := cmp.Or(arguments.Text("kernel"), arguments.Text("language"), kernel.Python)
	queues := []string{"kernel " + tree + "/" + name}
	if to := arguments.Text("to"); to != "" && to != name {
		queues = append(queues, "kernel "+tree+"/"+to)
	}
	return queues
}

// byKernelIfStateful is the order of execute, which uses a kernel only on request.
func byKernelIfStateful(arguments call.Fields, tree string) []string {
	if arguments["stateful"] != true {
		return nil
	}
	return byKernel(arguments, tree)
}
