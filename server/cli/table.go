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

// widestText is how much of a command a table shows.
const widestText = 80

// jsonFlag is for the commands that print a result.
type jsonFlag struct {
	JSON bool `env:"-" help:"Print the result as JSON."`
}

// show prints a result as JSON if that is asked for, and else as the rows of a table.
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

// printable spells out the characters that would break a row or steer a terminal.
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
	if runes := []rune(text); len(runes) > widestText {
		return string(runes[:widestText-1]) + "…"
	}
	return text
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// millis rounds up, so that a short time does not become the 0 that means none.
func millis(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }

func duration(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() }
