package call

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"sandhub/hub/events"
	"sandhub/session/wire"
)

// Started tells watchers that the call has started the job or the cell with an id.
func (c *Call) Started(process string) {
	c.process.Store(&process)
	c.Record.Process = process
	c.record.Update(c.Record)
	c.Workspace.Feed.Publish(wire.Activity{Kind: "call", State: "started", Call: c.Record})
}

// finish makes the answer, and reports the call to the watchers, the history, the log and the metrics.
func (c *Call) finish(result any, err error) wire.Answer {
	elapsed := time.Since(c.Record.StartedAt)
	outcome := events.Outcome{Answer: wire.Answer{Result: result}, AfterEvents: c.afterEvents}
	word := cmp.Or(c.Record.Status, "ok")
	if err != nil {
		outcome.Answer = wire.Answer{Error: asError(err)}
		word = string(outcome.Answer.Error.Code)
		c.Record.Error = outcome.Answer.Error.Code
	}
	outcome.Secret = c.secret || wire.HoldsSecret(outcome.Answer.Result)
	if err == nil || outcome.Secret {
		c.output = nil
	}
	c.begin()
	c.Record.Running = false
	c.Record.DurationMS = elapsed.Milliseconds()
	c.record.Finish(c.Record, outcome, c.output)
	if !c.keepsEvents {
		c.record.Uncharge()
	}
	if c.quiet {
		return outcome.For(true)
	}
	if c.Workspace != nil && !c.tool.onlyReadsRecords() {
		c.Workspace.Feed.Publish(wire.Activity{Kind: "call", State: "ended", Call: c.Record})
	}
	c.log(word, elapsed, outcome.Answer.Error)
	return outcome.For(true)
}

func (t *Tool) onlyReadsRecords() bool { return t.Has(Passive) && t.Has(Reads) }

func (c *Call) log(outcome string, elapsed time.Duration, failure *wire.Error) {
	metric := "other" // a skill, or an unknown name
	if c.Router.IsBuiltIn(c.name) {
		metric = c.name
	}
	c.Router.Observe(metric, outcome, elapsed)

	workspace := "-"
	if c.Workspace != nil {
		workspace = c.Workspace.ID
	}
	attrs := append(make([]slog.Attr, 0, 7), slog.String("tool", c.name[:min(len(c.name), 64)]), slog.String("workspace", workspace),
		slog.String("by", c.Record.By), slog.Duration("duration", elapsed.Round(time.Microsecond)), slog.String("outcome", outcome))
	if c.Record.ExitCode != nil {
		attrs = append(attrs, slog.Int("exit_code", *c.Record.ExitCode))
	}
	level := slog.LevelInfo
	if failure != nil && failure.Code == wire.Internal {
		attrs = append(attrs, slog.String("error", failure.Message))
		level = slog.LevelError
	}
	write := func() { c.Router.Log.LogAttrs(context.Background(), level, "call", attrs...) }
	if failure == nil && c.Sink != nil && c.Sink.Afterwards != nil {
		c.Sink.Afterwards(write)
	} else {
		write()
	}
}
