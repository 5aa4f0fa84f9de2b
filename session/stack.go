package session

// growStack gives a new goroutine the stack that a call needs. Growing copies and adjusts every frame,
// so it is cheap now, and dear when a call does it twice from the depths of a decoder.
//
//go:noinline
func growStack(at int) byte {
	var room [12 << 10]byte
	return room[at]
}
