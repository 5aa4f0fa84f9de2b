package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"sandhub/session/wire"
)

// page builds the text of an answer. Anything other than the tool's own content is a note in brackets.
type page struct{ strings.Builder }

func (p *page) add(text string) {
	p.WriteString(text)
	if text != "" && !strings.HasSuffix(text, "\n") {
		p.WriteByte('\n')
	}
}

func (p *page) note(when bool, format string, args ...any) {
	if when {
		p.add("[" + fmt.Sprintf(format, args...) + "]")
	}
}

func (p *page) text(ifEmpty string) string {
	return cmp.Or(strings.TrimSuffix(p.String(), "\n"), ifEmpty)
}

// textOf formats a result as text. A result that is readable as JSON stays JSON.
func textOf(kind string, result json.RawMessage) string {
	var p page
	switch kind {
	case "exec", skillKind:
		if as[wire.State](result).ExitCode == nil {
			return fmt.Sprintf("[started the process %s; see process_wait and process_output]", as[wire.Detached](result).ID)
		}
		p.job(as[wire.Ran](result))
	case "kernel_run":
		p.cell(as[wire.Cell](result))
	case "process_output":
		p.output(as[wire.NewOutput](result))
	case "grep":
		p.matches(as[wire.Matches](result))
		return p.text("")
	case "list":
		p.entries(as[wire.Entries](result))
		return p.text("[no files]")
	case "edit":
		for _, file := range as[wire.Edited](result).Files {
			p.add(file.Diff)
		}
	case "write":
		p.note(true, "wrote %d bytes", as[wire.Sized](result).Size)
	case "execute":
		p.add(as[wire.Executed](result).Text)
	case "process_screen":
		p.add(as[wire.Screen](result).Text)
		return p.text("[the screen is empty]")
	case "tree_diff":
		diff := as[wire.TreeDiff](result)
		p.add(diff.Diff)
		p.skips(diff.Skips)
		return p.text("[no changes]")
	default:
		if string(result) != "{}" {
			return string(result)
		}
	}
	return p.text("[done]")
}

func (p *page) streams(stdout, stderr string) {
	p.add(stdout)
	p.note(stderr != "", "stderr")
	p.add(stderr)
}

func (p *page) printed(printed wire.Printed) {
	p.streams(printed.Stdout, printed.Stderr)
	for i, argument := range []string{"since", "since_err"} {
		span, cut := printed.Cut[wire.Streams[i]]
		p.note(cut, `%s is cut; process_output with {"id": %q, %q: %d} reads the rest`, wire.Streams[i], printed.ID, argument, span.From)
	}
}

func (p *page) job(ran wire.Ran) {
	p.printed(ran.Printed)
	p.note(ran.Parsed != nil, "parsed: %s", ran.Parsed)
	p.note(ran.ParseError != "", "not parsed: %s", ran.ParseError)
	p.note(ran.Attempts > 1, "%d attempts", ran.Attempts)
	p.ending(ran.Ending)
}

func (p *page) ending(ending wire.Ending) {
	switch {
	case ending.TimedOut:
		p.note(true, `killed at the time limit; raise timeout_ms, or use "detach": true`)
	case ending.OOM:
		p.note(true, "exit code %d: killed for lack of memory", ending.ExitCode)
	case ending.Signal != "":
		p.note(true, "exit code %d: killed by %s", ending.ExitCode, ending.Signal)
	default:
		p.note(true, "exit code %d", ending.ExitCode)
	}
}

func (p *page) output(output wire.NewOutput) {
	p.note(output.Dropped+output.DroppedErr > 0, "%d earlier bytes are no longer kept", output.Dropped+output.DroppedErr)
	p.streams(output.Stdout, output.Stderr)
	p.note(output.Running, "still running")
	if output.ExitCode != nil {
		p.ending(wire.Ending{ExitCode: *output.ExitCode, Signal: output.Signal, TimedOut: output.TimedOut, OOM: output.OOM})
	}
	p.note(true, `for what follows: {"since": %d, "since_err": %d}`, output.Next, output.NextErr)
}

func (p *page) cell(cell wire.Cell) {
	p.note(cell.Restarted, "%s", cell.RestartNote())
	p.printed(cell.Printed)
	for _, output := range cell.Outputs {
		text := cmp.Or(output.Text(), as[string](output.Data["text/markdown"]))
		if cell.Value == nil || text != *cell.Value {
			p.add(text)
		}
	}
	p.note(cell.OutputsDropped > 0, "%d more outputs did not fit", cell.OutputsDropped)
	if cell.Value != nil {
		p.add(*cell.Value)
	}
	if cell.Error != nil {
		p.add(cmp.Or(cell.Error.Traceback, cell.Error.Name+": "+cell.Error.Message))
	}
	p.note(cell.Status != "ok", "status: %s", cell.Status)
	if cell.ExitCode != nil && *cell.ExitCode != 0 {
		p.ending(wire.Ending{ExitCode: *cell.ExitCode, OOM: cell.OOM})
	}
	p.note(cell.RolledBack, "the kernel's memory is as it was before this cell")
}

func (p *page) matches(found wire.Matches) {
	p.note(len(found.Matches) == 0, "no matches")
	for i, match := range found.Matches {
		if len(match.Before)+len(match.After) == 0 {
			p.add(fmt.Sprintf("%s:%d:%s", match.Path, match.Line, match.Text))
			continue
		}
		if i > 0 {
			p.add("--")
		}
		p.add(match.Path) // only once, which is what the budget assumes
		for j, line := range match.Before {
			p.add(fmt.Sprintf("%d-%s", match.Line-len(match.Before)+j, line))
		}
		p.add(fmt.Sprintf("%d:%s", match.Line, match.Text))
		for j, line := range match.After {
			p.add(fmt.Sprintf("%d-%s", match.Line+1+j, line))
		}
	}
	p.note(found.Truncated, "there are more matches; narrow pattern, path or glob")
	p.skips(found.Skips)
	p.note(found.SkippedBinary > 0, "binary files that were not searched: %d", found.SkippedBinary)
}

func (p *page) entries(found wire.Entries) {
	for _, entry := range found.Entries {
		switch entry.Type {
		case "dir":
			p.add(entry.Path + "/")
		case "file":
			p.add(fmt.Sprintf("%s (%d bytes)", entry.Path, entry.Size))
		default:
			p.add(fmt.Sprintf("%s (%s)", entry.Path, entry.Type))
		}
	}
	p.note(found.Truncated, `there are more entries; go on with "after": %q, or narrow path, glob or depth`, found.Next)
	p.skips(found.Skips)
}

func (p *page) skips(skips wire.Skips) {
	for _, skip := range skips.Skipped {
		p.note(true, "left out %s: %s", skip.Path, skip.Reason)
	}
	p.note(skips.SkippedMore > 0, "left out %d more", skips.SkippedMore)
}

// filesText formats files without line numbers, so that their text can be copied into an edit. first is
// the number of the first line.
func filesText(read wire.Files, first int) string {
	var p page
	for _, file := range read.Files {
		switch {
		case file.Error != nil:
			p.note(true, "%s: %s: %s", file.Path, file.Error.Code, file.Error.Message)
		case file.Found == nil:
		case file.Binary && file.Content == "":
			p.note(true, `%s: binary, %d bytes; "encoding": "base64" reads it`, file.Path, file.Size)
		default:
			p.note(true, "%s: %d lines, sha256 %s", file.Path, file.TotalLines, file.SHA256)
			p.add(file.Content)
			lines := strings.Count(file.Content, "\n")
			p.note(file.Truncated && lines > 0, `cut here; go on with "offset": %d`, first+lines)
			p.note(file.Truncated && lines == 0, "cut inside line %d, which is too long; read it with exec", first)
		}
	}
	return p.text("")
}
