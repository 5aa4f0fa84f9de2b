package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"sandhub/session/wire"
)

// page builds the text of an answer. Anything other than the tool's own content is a note in brackets.
type page struct {
	strings.Builder
	// notes has the notes that advise, for the structured form.
	notes []string
}

func (p *page) add(text string) {
	p.WriteString(text)
	if text != "" && !strings.HasSuffix(text, "\n") {
		p.WriteByte('\n')
	}
}

func (p *page) note(when bool, format string, args ...any) {
	if when {
		p.label(format, args...)
		p.notes = append(p.notes, fmt.Sprintf(format, args...))
	}
}

// label is a note that says no more than the structured form does.
func (p *page) label(format string, args ...any) { p.add("[" + fmt.Sprintf(format, args...) + "]") }

func (p *page) text(ifEmpty string) string {
	return cmp.Or(strings.TrimSuffix(p.String(), "\n"), ifEmpty)
}

// format returns a result as text. A result that is readable as JSON stays JSON.
func (p *page) format(kind string, result json.RawMessage) string {
	if early := as[wire.Unfinished](result); early.Running && early.ID != "" {
		p.unfinished(early)
		return p.text("")
	}
	switch kind {
	case "exec", skillKind:
		if as[wire.State](result).ExitCode == nil {
			p.note(true, "started the process %s; see process_wait and process_output", as[wire.Detached](result).ID)
		} else {
			p.job(as[wire.Ran](result))
		}
	case "process_wait":
		p.waited(as[wire.Waited](result))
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
		p.label("wrote %d bytes", as[wire.Sized](result).Size)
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
	if stderr != "" {
		p.label("stderr")
	}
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
	if ran.Parsed != nil {
		p.label("parsed: %s", ran.Parsed)
	}
	p.note(ran.ParseError != "", "not parsed: %s", ran.ParseError)
	p.note(ran.Attempts > 1, "%d attempts", ran.Attempts)
	p.ending(ran.Ending)
}

func (p *page) ending(ending wire.Ending) {
	switch {
	case ending.TimedOut:
		p.note(true, `killed at the time limit; raise timeout_ms, or use "detach": true and "keep_awake": true`)
	case ending.OOM:
		p.note(true, "exit code %d: killed for lack of memory", ending.ExitCode)
	case ending.Signal != "":
		p.note(true, "exit code %d: killed by %s", ending.ExitCode, ending.Signal)
	default:
		p.label("exit code %d", ending.ExitCode)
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

func (p *page) recent(recent wire.Recent) {
	p.note(recent.Omitted > 0, "%d earlier bytes are left out; process_output reads them", recent.Omitted)
	p.streams(recent.Stdout, recent.Stderr)
}

func (p *page) unfinished(early wire.Unfinished) {
	p.recent(early.Recent)
	p.note(true, `still running; process_wait with {"id": %q, "since": %d, "since_err": %d} waits for the rest, and process_kill ends it`, early.ID, early.Next, early.NextErr)
}

func (p *page) waited(waited wire.Waited) {
	output := cmp.Or(waited.Output, &wire.Recent{})
	p.recent(*output)
	p.note(waited.Reason == "pattern", "the pattern matched")
	p.note(waited.Reason == "port", "the port accepts connections")
	p.note(waited.Reason == "timeout", "the wait timed out")
	switch {
	case waited.Cell != nil:
		p.cell(*waited.Cell)
	case waited.ExitCode != nil:
		p.ending(wire.Ending{ExitCode: *waited.ExitCode, Signal: waited.Signal, TimedOut: waited.TimedOut, OOM: waited.OOM})
	default:
		p.note(true, `still running; for what follows: {"since": %d, "since_err": %d}`, output.Next, output.NextErr)
	}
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
	p.note(len(found.Matches)+len(found.Files) == 0, "no matches")
	p.add(strings.Join(found.Files, "\n"))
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

// files formats the files of a read. first is the number of the first line, or 0 if their content is base64.
func (p *page) files(read wire.Files, first int) {
	for _, file := range read.Files {
		switch {
		case file.Error != nil:
			p.label("%s: %s: %s", file.Path, file.Error.Code, file.Error.Message)
		case file.Found == nil:
		case file.Picture != nil && file.Picture.Problem != "":
			p.note(true, "%s: this picture cannot be shown: %s", file.Path, file.Picture.Problem)
		case file.Picture != nil:
			p.label("%s: a picture of %d by %d pixels", file.Path, file.Picture.Width, file.Picture.Height)
		case file.Binary && file.Content == "":
			p.note(true, `%s: binary, %d bytes; "encoding": "base64" reads it`, file.Path, file.Size)
		default:
			p.label("%s: %d lines, sha256 %s", file.Path, file.TotalLines, file.SHA256)
			p.numbered(file.Content, first)
			lines := strings.Count(file.Content, "\n")
			p.note(file.Truncated && lines > 0, `%s is cut here; go on with "offset": %d`, file.Path, first+lines)
			p.note(file.Truncated && lines == 0, "%s is cut inside a line, which is too long; read it with exec", file.Path)
			p.note(file.Lossy, `%s is not UTF-8, so some bytes were replaced; give its "charset", such as "latin1"`, file.Path)
		}
	}
}

func (p *page) numbered(text string, number int) {
	if number == 0 {
		p.add(text)
		return
	}
	for line := range strings.Lines(text) {
		p.add(fmt.Sprintf("%d\t%s", number, line))
		number++
	}
}
