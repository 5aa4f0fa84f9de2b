package wire

import "encoding/json"

// Size estimates the memory that a display takes, in bytes. It is more than its JSON takes.
func (d Display) Size() int {
	size := 512 + len(d.DisplayID) // what the maps themselves take
	for _, part := range []map[string]json.RawMessage{d.Data, d.Metadata} {
		for name, value := range part {
			size += len(name) + len(value) + 8
		}
	}
	return size
}
