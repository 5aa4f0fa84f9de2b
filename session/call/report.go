package call

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"sandhub/hub/events"
	"sandhub/session/wire"
)

// summarize says what a call is about. It leaves out the arguments that carry data or secrets, such as env and stdin.
func summarize(fields Fields) string {
	words := fields.texts("cmd", "code", "command")
	if fields["stateful"] == true {
		words = fields.texts("content")
	}
	if words == nil {
		words = fields.texts("filename", "pattern", "paths", "files", "calls", "path", "from", "to", "id", "name", "kernel", "tag", "snapshot", "image")
	}
	return strings.Clone(events.Summarize(strings.Join(words, " ")))
}

// Started tells watchers that the call has started the job or the cell with an id.
func (c *Call) Started(process string) {
	c.process.Store(&process)
	c.Record.Process = process
	c.Record.Tree = c.Tree.Name
	c.Workspace.CallStarted(c.Record)
}

// finish makes the answer, and reports the call to the watchers, the history, the log and the metrics.
func (c *Call) finish(result any, err error) wire.Answer {
	answer := wire.Answer{Result: result}
	outcome := cmp.Or(c.Record.Status, "ok")
	if err != nil {
		answer = wire.Answer{Error: asError(err)}
		outcome = string(answer.Error.Code)
		c.Record.Error = answer.Error.Code
	}
	if c.quiet {
		return answer
	}
	elapsed := time.Since(c.Record.StartedAt)
	if c.Workspace != nil && !c.tool.onlyReadsRecords() {
		c.Record.DurationMS = elapsed.Milliseconds()
		c.Record.Tree = fmt.Sprintf("%.64s", c.target.Tree)
		c.Workspace.CallEnded(c.Record, !c.tool.Has(Frequent))
	}
	c.log(outcome, elapsed, answer.Error)
	return answer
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
	c.Router.Log.LogAttrs(context.Background(), level, "call", attrs...)
}
