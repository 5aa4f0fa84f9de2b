package session

// growStack grows a new goroutine's stack to the size that a call needs. Doing that now, while the stack
// has few frames to copy, avoids two copies during JSON decoding.
//
//go:noinline
func growStack(at int) byte {
	var room [12 << 10]byte
	return room[at]
}
