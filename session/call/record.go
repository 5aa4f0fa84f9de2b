package call

import (
	"context"
	"maps"
	"slices"

	"sandhub/hub/auth"
	"sandhub/hub/events"
	"sandhub/session/wire"
)

// AccessOf returns which records a grant may see.
func AccessOf(grant auth.Grant) events.Access {
	switch {
	case grant.IsAdmin():
		return events.ForAdmin
	case grant.ReadOnly:
		return events.ForReaders
	}
	return events.ForWriters
}

// access says who could have asked for what the call gives.
func (c *Call) access() events.Access {
	switch {
	case c.tool.Has(Delegates): // each of its calls has a record of its own
		return events.ForCaller
	case c.tool.Has(Admin):
		return events.ForAdmin
	case c.anywhere || c.tool.Has(Evaluates):
		return events.ForWriters
	}
	return events.ForReaders
}

// keptArguments returns the arguments that a record may have. It changes fields.
func (t *Tool) keptArguments(fields Fields) map[string]any {
	maps.DeleteFunc(fields, func(name string, _ any) bool { return slices.Contains(t.secrets(), name) })
	if t.Has(Delegates) {
		return nil
	}
	return fields
}

// isRemembered reports whether the call goes in a history.
func (c *Call) isRemembered() bool {
	return c.Workspace != nil && !c.quiet && !c.tool.onlyReadsRecords() && !c.tool.Has(Frequent)
}

// begin puts the call in the history, unless it is there.
func (c *Call) begin() {
	if !c.begun && c.isRemembered() {
		c.begun = true
		c.Workspace.Journal.Begin(c.record, c.Record, c.keptArguments, c.access())
	}
}

// share returns the part of the memory budget that the call's events count against.
func (c *Call) share() *events.Share {
	if c.Workspace != nil {
		return c.Workspace.Journal.Share
	}
	if own, err := c.Router.Hub.Workspace(c.Grant.Workspace); err == nil {
		return own.Journal.Share
	}
	return c.Router.adminShare
}

// Emit numbers an event, records it, and sends it. It does nothing if the transport has no events.
func (c *Call) Emit(ctx context.Context, event wire.Event) error {
	if c.Sink == nil {
		return nil
	}
	output, isOutput := event.(wire.Output)
	if !isOutput {
		return c.emitOne(ctx, event)
	}
	for len(output.Data) > 0 {
		var piece wire.Output
		piece, output = output.Cut(c.Sink.Raw)
		if err := c.emitOne(ctx, piece); err != nil {
			return err
		}
	}
	return nil
}

func (c *Call) emitOne(ctx context.Context, event wire.Event) (err error) {
	if c.tool.Has(Live) { // it only shows what is kept elsewhere
		c.seq++
	} else if c.seq, err = c.record.Add(ctx, event); err != nil {
		return err
	}
	if c.Sink.Emit == nil { // the followers of its key read the record
		return nil
	}
	return c.Sink.Emit(ctx, event, c.seq)
}

// Forward sends an event of another call, with its number. Output that was recorded for binary frames can need several messages, which share that number.
func (c *Call) Forward(ctx context.Context, event wire.Event, seq int) (err error) {
	output, isOutput := event.(wire.Output)
	if !isOutput {
		return c.Sink.Emit(ctx, event, seq)
	}
	for len(output.Data) > 0 && err == nil {
		var piece wire.Output
		piece, output = output.Cut(c.Sink.Raw)
		err = c.Sink.Emit(ctx, piece, seq)
	}
	return err
}

// Streamed says that the events have carried the output. The tool still returns all of it, and afterEvents is its result without.
func (c *Call) Streamed(afterEvents any) { c.afterEvents = afterEvents }

// KeepOutput gives the record what a command has printed, in case the call fails.
func (c *Call) KeepOutput(printed wire.Printed) { c.output = &printed }

// MarkSecret keeps the call's answer and its events off the disk.
func (c *Call) MarkSecret() { c.secret = true }

// IsSecret reports whether MarkSecret has been called.
func (c *Call) IsSecret() bool { return c.secret }
