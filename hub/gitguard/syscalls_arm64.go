package gitguard

func withOlderCalls(calls map[int32]func(arguments) call) map[int32]func(arguments) call {
	return calls
}
