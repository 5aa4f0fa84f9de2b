package tool

import (
	"sandhub/hub/stream"
	"sandhub/session/wire"
)

// outputs collects a cell's rich output for its result, as a notebook would show it at the cell's end.
type outputs struct {
	logs          stream.Pair
	list          []wire.Display
	room, dropped int
	// shownFrom holds the offsets at which the streams were last cleared.
	shownFrom [2]int64
	// clearAt, unless nil, holds the offsets of a clear that waits for more output.
	clearAt *[2]int64
}

func newOutputs(logs stream.Pair) *outputs {
	return &outputs{logs: logs, list: []wire.Display{}, room: outputsRoom}
}

func (o *outputs) add(display wire.Display) {
	if display.Update && o.update(display) {
		return
	}
	if !display.Update {
		o.applyClear()
	}
	if size := display.Size(); size <= o.room {
		o.list = append(o.list, display)
		o.room -= size
	} else {
		o.dropped++
	}
}

// update replaces the outputs with the display's id, and reports whether this cell has any.
func (o *outputs) update(display wire.Display) (found bool) {
	for i, earlier := range o.list {
		if earlier.DisplayID != display.DisplayID {
			continue
		}
		found = true
		growth := display.Size() - earlier.Size()
		if growth > o.room {
			o.dropped++
			continue
		}
		o.room -= growth
		o.list[i].Data = display.Data
		o.list[i].Metadata = display.Metadata
	}
	return found
}

// clear needs all that the cell has printed so far to be in the logs.
func (o *outputs) clear(request wire.ClearOutput) {
	o.clearIfPrinted()
	o.clearAt = new(o.ends())
	if !request.Wait {
		o.applyClear()
	}
}

func (o *outputs) ends() [2]int64 { return [2]int64{o.logs[0].End(), o.logs[1].End()} }

// clearIfPrinted applies a clear that was waiting, if anything has been printed since.
func (o *outputs) clearIfPrinted() {
	if o.clearAt != nil && *o.clearAt != o.ends() {
		o.applyClear()
	}
}

func (o *outputs) applyClear() {
	if o.clearAt != nil {
		*o = outputs{logs: o.logs, list: []wire.Display{}, room: outputsRoom, shownFrom: *o.clearAt}
	}
}
