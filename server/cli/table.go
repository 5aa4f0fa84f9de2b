package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// maxCellWidth is how much of a command a table shows.
const maxCellWidth = 80

// jsonFlag is for the commands that print a result.
type jsonFlag struct {
	JSON bool `env:"-" help:"Print the result as JSON."`
}

// show prints a result as JSON under --json, and otherwise prints rows as a table.
func (f jsonFlag) show(result any, rows ...[]string) error {
	if f.JSON {
		return printJSON(result)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printable escapes the characters that would break a row or control a terminal.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

func shorten(text string) string {
	if runes := []rune(text); len(runes) > maxCellWidth {
		return string(runes[:maxCellWidth-1]) + "…"
	}
	return text
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// millis converts to milliseconds. It rounds up, because 0 means no limit.
func millis(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }

func duration(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() }
