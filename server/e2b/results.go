package e2b

import (
	"encoding/json"
	"fmt"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"sandhub/kernel"
	"sandhub/session/wire"
)

// message is a line of a cell's answer.
type message map[string]any

// formats has E2B's name for each MIME type, apart from plain text.
var formats = map[string]string{
	"text/html": "html", "text/markdown": "markdown", "text/latex": "latex", "image/svg+xml": "svg", "image/png": "png", "image/jpeg": "jpeg",
	"application/pdf": "pdf", "application/json": "json", "application/javascript": "javascript", wire.ColumnsType: "data",
}

// cellReport turns what one cell does into messages.
type cellReport struct{ hasShownValue bool }

// lineOf returns nil for an event that E2B lacks.
func (c *cellReport) lineOf(event wire.Event) message {
	switch event := event.(type) {
	case wire.Output:
		return printed(event.Stream, string(event.Data))
	case wire.Display:
		if !event.Update {
			c.hasShownValue = c.hasShownValue || event.IsValue
			return resultMessage(event)
		}
	}
	return nil
}

func printed(stream, text string) message {
	return message{"type": stream, "text": text, "timestamp": time.Now().UnixNano()}
}

func resultMessage(display wire.Display) message {
	result := message{"type": "result", "is_main_result": display.IsValue}
	extra := map[string]json.RawMessage{}
	for mime, value := range display.Data {
		if mime == "text/plain" {
			result["text"] = withoutQuotes(display.Text())
		} else if name, known := formats[mime]; known {
			result[name] = value
		} else {
			extra[mime] = value
			result[mime] = value // the JavaScript SDK looks here, and the Python one in extra
		}
	}
	if len(extra) > 0 {
		result["extra"] = extra
	}
	return result
}

// withoutQuotes shows a string as E2B does.
func withoutQuotes(text string) string {
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '\'' || text[0] == '"') {
		return text[1:last]
	}
	return text
}

func errorMessage(name, value, traceback string) message {
	return message{"type": "error", "name": name, "value": value, "traceback": traceback}
}

// lastLines returns what the end of a cell adds. err says why it could not run.
func (c *cellReport) lastLines(cell wire.Cell, err error) (lines []message) {
	if err != nil {
		return []message{errorMessage("SandboxError", err.Error(), "")}
	}
	if cell.Restarted && (!cell.Restored || len(cell.Lost) > 0) {
		lines = append(lines, printed("stderr", "sandhub: "+cell.RestartNote()+"\n"))
	}
	if cell.Value != nil && !c.hasShownValue {
		lines = append(lines, message{"type": "result", "is_main_result": true, "text": withoutQuotes(*cell.Value)})
	}
	if failure := failureOf(cell); failure != nil {
		lines = append(lines, failure)
	}
	return append(lines, message{"type": "number_of_executions", "execution_count": cell.Count})
}

func failureOf(cell wire.Cell) message {
	switch status := kernel.Status(cell.Status); {
	case cell.Error != nil:
		return errorMessage(cell.Error.Name, cell.Error.Message, cell.Error.Traceback)
	case status == kernel.OK:
		return nil
	case cell.OOM:
		return errorMessage("ContextDied", "the interpreter was killed for lack of memory, and its variables are gone", "")
	case status == kernel.Died:
		return errorMessage("ContextDied", "the interpreter has ended, and its variables are gone", "")
	case status == kernel.Failed && cell.ExitCode != nil:
		return errorMessage("ExitError", fmt.Sprint("exit status ", *cell.ExitCode), "")
	case status == kernel.Failed:
		return errorMessage("Error", "the cell has failed", "")
	}
	return errorMessage("KeyboardInterrupt", "the cell was interrupted", "")
}

// encodeLine uses only ASCII, since the JavaScript SDK decodes each piece of the body alone, and would break a character between two.
func encodeLine(line message) []byte {
	encoded, _ := wire.Marshal(line) // its raw values have been decoded before
	escaped := make([]byte, 0, len(encoded)+1)
	for _, character := range string(encoded) {
		if character < utf8.RuneSelf {
			escaped = append(escaped, byte(character))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, character) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return append(escaped, '\n')
}
